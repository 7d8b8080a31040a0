import { answerFrom, gatherNearby } from '@brine/files';
import { hashBytes } from '@brine/runtime';
import { expect, test } from 'vitest';
import { TreeView } from './tree-view.ts';

const QUESTION = { kind: 'file', environment: 'base', path: 'ntp.j2' };

function readBy(text: string) {
  const content = Buffer.from(text);
  const link = { ask: async () => ({ info: { hash: hashBytes(content), size: content.length }, content }) };
  return new TreeView(link, false).answer(QUESTION);
}

test('the minions of one process hold one copy of a file, and an edit gives another', async () => {
  const [one, other, edited] = [await readBy('old'), await readBy('old'), await readBy('new')];
  expect(other.content).toBe(one.content);
  expect([one, edited].map(({ content }) => Buffer.from(content).toString())).toEqual(['old', 'new']);
});

test.each([
  [600, 100],
  [6000, 10],
  [1, 20_000],
])(
  'reading %i folders of %i files costs the master about one look at each',
  { timeout: 60_000 },
  async (folders, each) => {
    const names = (count: number) => Array.from({ length: count }, (_, n) => `n${n}`).sort();
    const [folderNames, fileNames] = [names(folders), names(each)];
    const info = { hash: 'h', size: 70_000, mode: 0o644 };
    const counts = { requests: 0, looks: 0 };
    const tree = {
      sizeOf: () => info.size,
      async stat() {
        if (++counts.looks > 1.5 * folders * each) throw new Error('The same files are gathered again and again');
        return info;
      },
      entriesOf: (_, path: string) => ({
        files: new Set(path.includes('/') ? fileNames : []),
        folders: new Set({ '': ['site'], site: folderNames }[path]),
      }),
    };
    const ask = (method: string, request) => {
      counts.requests++;
      return method === 'files.nearby' ? gatherNearby(tree, request) : answerFrom(tree, { kind: 'file', ...request });
    };
    const view = new TreeView({ ask }, true);
    for (const path of folderNames.flatMap((folder) => fileNames.map((name) => `site/${folder}/${name}`))) {
      if (!(await view.answer({ ...QUESTION, path })).info) throw new Error(`${path} is missing`);
    }
    expect(counts.requests).toBeLessThan(50);
  },
);
