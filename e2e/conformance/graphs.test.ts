import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { BIN, run, scratchFolder, writeFiles } from '../support/commands.ts';
import { graphOf, outline } from './graphs.ts';

const RECORDING = join(import.meta.dirname, 'graphs.txt');

/** A line for each seed, from one call of the `salt-call` in `bin`. */
async function outlines(bin: string, seeds: number[]): Promise<string[]> {
  const root = scratchFolder();
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  const graphs = seeds.map(graphOf);
  const calls = graphs.map(({ call: [fun, ...args], test }) => {
    return `{{ salt['${fun}']('${args.join("', '")}', test=${test}, concurrent=true) | json }}`;
  });
  const config = {
    id: 'web1',
    user: userInfo().username,
    root_dir: '@ROOT@/run',
    file_client: 'local',
    file_roots: { base: ['@ROOT@/states'] },
    pillar_roots: { base: [] },
    enable_fqdns_grains: false,
  };
  for (const { files } of graphs) writeFiles(root, files);
  writeFiles(root, { 'etc/minion': JSON.stringify(config), 'all.jinja': calls.join('\n') });
  const flags = ['-c', join(root, 'etc'), '-l', 'quiet', '--out=json'];
  const render = ['slsutil.renderer', join(root, 'all.jinja'), 'default_renderer=jinja'];
  const { stdout, stderr } = await run([join(bin, 'salt-call'), ...flags, ...render]);
  expect(stdout, stderr).toMatch(/^\{/);
  const runs: string[] = JSON.parse(stdout).local.trim().split('\n');
  return runs.map((results, at) => `${seeds[at]} ${outline(JSON.parse(results))}`);
}

// See README.md.
const { GRAPHS_SALT, GRAPHS_SEEDS = '1-400' } = process.env;

if (GRAPHS_SALT) {
  test('record the generated graphs from Salt', { timeout: 3_600_000 }, async () => {
    const [first, last] = GRAPHS_SEEDS.split('-').map(Number);
    const seeds = Array.from({ length: last - first + 1 }, (_, at) => first + at);
    writeFileSync(RECORDING, `${(await outlines(GRAPHS_SALT, seeds)).join('\n')}\n`);
  });
}

test('generated graphs of requisites run in the order, and with the results, that Salt gave', async () => {
  const recorded = readFileSync(RECORDING, 'utf8').trim().split('\n');
  const seeds = recorded.map((line) => Number.parseInt(line, 10));
  expect(await outlines(BIN, seeds)).toEqual(recorded);
});
