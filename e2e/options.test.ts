import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { IGNORED_OPTIONS, MASTER_OPTIONS, MINION_OPTIONS } from '@brine/config';
import { optionsOf } from '@brine/config/view';
import { dict } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';
import { expect, it } from 'vitest';
import { REPOSITORY } from './support/commands.ts';

/** The names of the typed view, and the quoted names on each line that reads from `opts`, by itself or through `option`. */
function namesRead(): Set<string> {
  const sources = ['apps', 'packages']
    .flatMap((top) => readdirSync(join(REPOSITORY, top)).map((name) => join(REPOSITORY, top, name, 'src')))
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((file) => join(folder, String(file))))
    .filter((path) => /(?<!\.test)\.ts$/.test(path) && !path.includes('packages/config/'));
  const lines = sources.flatMap((path) => readFileSync(path, 'utf8').split('\n'));
  const reading = lines.filter((line) => /\bopts\.(get|has)\(|\boption\(|'config\.(get|option|merge)'/.test(line));
  const quoted = reading.flatMap((line) => Array.from(line.matchAll(/'([a-z][\w.]*)'/g), ([, name]) => name));
  return new Set([...Object.getOwnPropertyNames(Object.getPrototypeOf(optionsOf(dict()))), ...quoted]);
}

// An option in a table is never reported, and `settings` has no others. So only those that are read by name can drift.
it('reports no option as having no effect that the code reads', () => {
  const read = namesRead();
  expect([...read]).toEqual(expect.arrayContaining(['proxy_host', 'http_request_timeout']));
  const unhonoured = Object.values(IGNORED_OPTIONS).flat();
  const undeclared = [...read].filter((name) => !(name in MASTER_OPTIONS || name in MINION_OPTIONS));
  const misreported = undeclared.filter((name) => unhonoured.some((glob) => matchesGlob(name, glob)));
  expect(misreported.sort()).toEqual([]);
});
