// The tests beside the source. Files share their worker's modules, since loading them anew takes longer than the tests.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineConfig } from 'vitest/config';
import whole from './vitest.config.ts';

const files = ['packages', 'apps']
  .flatMap((group) => readdirSync(group).map((name) => join(group, name, 'src')))
  .flatMap((root) => readdirSync(root, { recursive: true, encoding: 'utf8' }).map((path) => join(root, path)))
  .filter((path) => path.endsWith('.test.ts'));

/** A mock reaches only the modules that are loaded after it, and would stay for the files that follow. */
const mocking = files.filter((path) => readFileSync(path, 'utf8').includes('vi.mock('));

export default defineConfig({
  test: {
    maxWorkers: '100%',
    projects: [
      { test: { ...whole.test, name: 'shared', include: files, exclude: mocking, isolate: false } },
      { test: { ...whole.test, name: 'isolated', include: mocking } },
    ],
  },
});
