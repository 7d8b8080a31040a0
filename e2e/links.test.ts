import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { REPOSITORY } from './support/commands.ts';

const prose = (page: string) => readFileSync(page, 'utf8').replace(/^```.*?^```/gms, '');

/** As GitHub makes them from the headings. */
const anchorsOf = (page: string) =>
  Array.from(prose(page).matchAll(/^#+ (.*)/gm), ([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

function brokenLinks(page: string): string[] {
  const text = prose(page).replace(/`[^`\n]*`/g, '');
  return Array.from(text.matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g))
    .filter(([, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
    })
    .map(([link]) => `${relative(REPOSITORY, page)}: ${link}`);
}

test('every link in the manual leads to a page and a heading that exist', () => {
  const manual = readdirSync(join(REPOSITORY, 'docs'), { recursive: true }).filter((path) => path.endsWith('.md'));
  const pages = ['README.md', 'CHANGELOG.md', ...manual.map((path) => join('docs', path))];
  expect(pages.flatMap((page) => brokenLinks(join(REPOSITORY, page)))).toEqual([]);
});
