import { isUtf8 } from 'node:buffer';
import { open, readdir, stat } from 'node:fs/promises';
import { posix } from 'node:path';
import { asText, define, defineWithContext } from '@brine/jinja';
import { hashFile, unlessMissing, which } from '@brine/runtime';
import { compareText, Dict, isDict, type Value } from '@brine/value';
import { hashAlgorithm } from '../../digests.ts';
import type { Callables, Host } from '../host.ts';
import { repeatable } from '../repeatable.ts';
import { callFromTemplate } from '../salt-object.ts';

const SAMPLE_BYTES = 2048;

/** Judged by the file's first bytes. `undefined` where there is no such file. */
async function holdsText(path: Value): Promise<boolean | undefined> {
  if (!(await unlessMissing(stat(asText(path))))?.isFile()) return undefined;
  const file = await open(asText(path));
  const { buffer, bytesRead } = await file.read(Buffer.alloc(SAMPLE_BYTES)).finally(() => file.close());
  const sample = buffer.subarray(0, bytesRead);
  const unprintable = sample.filter((byte) => byte > 126 || (byte < 32 && (byte < 8 || byte > 13))).length;
  // The sample may end inside a character.
  const decodes = [0, 1, 2, 3].some((cut) => isUtf8(sample.subarray(0, SAMPLE_BYTES - cut)));
  return !sample.includes(0) && (decodes || unprintable <= 0.3 * sample.length);
}

/** Unlike Python's join, a later part that starts with `/` does not start the path anew. */
function joinPaths(parts: Value[]): string {
  const joined = posix.join(...parts.map((part) => posix.normalize(asText(part))));
  return joined.replace(/(?<=.)\/$/, '');
}

async function listFiles(folder: Value): Promise<Value> {
  const names = (await unlessMissing(readdir(asText(folder), { recursive: true }))) ?? [];
  return [folder, ...names.sort(compareText).map((name) => posix.join(asText(folder), name))];
}

const isEmpty = define('filename', async (path) => (await unlessMissing(stat(asText(path))))?.size === 0);
const isBinary = define('path', async (path) => (await holdsText(path)) === false);

/** The filters that look at the machine that renders. */
export const machineFilters: Callables = {
  ...repeatable({ path_join: (parts) => joinPaths(parts) }),
  which: define('exe', (program) => which(asText(program)) ?? null),
  is_empty: isEmpty,
  is_empty_file: isEmpty,
  is_bin_file: isBinary,
  is_binary_file: isBinary,
  is_text_file: define('fp_', async (path) => (await holdsText(path)) === true),
  list_files: define('directory', listFiles),
  file_hashsum: define('path, form?', (path, form = 'sha256') => hashFile(asText(path), hashAlgorithm(asText(form)))),
  get_uid: defineWithContext<Host>('user', async ({ host }, user) => {
    if (user === null) return process.geteuid?.() ?? null;
    const account = await callFromTemplate(host.context, 'user.info', [user], new Dict());
    return (isDict(account) ? account.get('uid') : undefined) ?? null;
  }),
  http_query: (args, kwargs, { host }) => callFromTemplate(host.context, 'http.query', args, kwargs),
};
