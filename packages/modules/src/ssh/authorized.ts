import { resolve } from 'node:path';
import { ArgumentError, type Context, ExecutionError, param } from '@brine/sdk';
import { readLines } from '../shared/fs/text.ts';
import { fetchSource } from '../shared/sources/sources.ts';
import { findUser } from '../user/operations.ts';
import { editKeyFile, type KeyFile, readKeyFile } from './key-file.ts';
import { isBase64, KEY_TYPE, keyType } from './keys.ts';

export interface AuthorizedKey {
  key: string;
  enc: string;
  comment: string;
  /** As they stand in the file: joined with commas. */
  options: string;
  /** It comes from a source file, of whose comments Salt writes only the first word. */
  sourced?: boolean;
}

export type Status = 'add' | 'update' | 'exists';

const INVALID_KEY = 'Invalid public ssh key, most likely has spaces or invalid syntax';

/** A quoted option, such as a forced command, may hold anything: even what looks like a key. */
const QUOTED = /"(?:\\"|\\(?!")|[^"\\])*"/.source;
const KEY_LINE = new RegExp(`^((?:${QUOTED}|[^"])*?)(?:^|\\s)(${KEY_TYPE.source})\\s+(\\S+)(.*)$`, 's');
const OPTION = new RegExp(`(?:${QUOTED}|[^",])+`, 'g');

export const config = param
  .text("The file, from the user's home unless absolute. `%u`, `%h` and `%%` work as in sshd_config.")
  .default('.ssh/authorized_keys');

export function parseKeyLine(line: string): AuthorizedKey | undefined {
  const [, options = '', enc = '', key = '', comment = ''] = KEY_LINE.exec(line.trim()) ?? [];
  return isBase64(key) && !options.startsWith('#')
    ? { key, enc, comment: comment.trim(), options: options.trim() }
    : undefined;
}

export const splitOptions = (options: string): string[] => Array.from(options.matchAll(OPTION), ([option]) => option);

const formatKey = ({ options, enc, key, comment }: AuthorizedKey): string =>
  `${options && `${options} `}${enc} ${key} ${comment}`;

interface KeySettings {
  enc: string | undefined;
  comment: string;
  options: string[];
}

/** Reads a bare key, a key with its comment, or a whole line. What `text` itself says wins over `settings`. */
export function keyFrom(text: string, settings: KeySettings): AuthorizedKey {
  const [, first = '', rest = ''] = /^(\S*)\s*(.*)$/s.exec(text.trim()) ?? [];
  const whole = first.startsWith('AAAA') ? undefined : parseKeyLine(text);
  const key = {
    key: whole?.key ?? first,
    enc: whole?.enc ?? keyType(settings.enc, first),
    comment: (whole ? whole.comment : rest) || settings.comment.trim(),
    options: whole?.options || settings.options.map((option) => option.trim()).join(','),
  };
  if (/[\n\r\0]/.test(formatKey(key)))
    throw new ArgumentError('A key, its options and its comment must fit on one line');
  if (!isBase64(key.key)) throw new ArgumentError(INVALID_KEY);
  if (parseKeyLine(formatKey(key))?.key !== key.key)
    throw new ArgumentError(`These options are not valid: ${key.options}`);
  return key;
}

/** The keys of a file on the file server or elsewhere. `options` are for those that have none of their own. */
export async function keysFromSource(
  context: Context,
  source: string,
  options: string[],
  saltenv?: string,
): Promise<AuthorizedKey[]> {
  const lines = await readLines(await fetchSource(context, source, { saltenv, skipVerify: true }));
  const keys = lines
    .filter(parseKeyLine)
    .map((line) => ({ ...keyFrom(line, { enc: undefined, comment: '', options }), sourced: true }));
  if (keys.length === 0) throw new ExecutionError(`No keys detected in ${source}. Is file properly formatted?`);
  return keys;
}

/** `undefined` if there is no such user. */
export async function authorizedKeysFile(
  context: Context,
  name: string,
  pattern: string,
): Promise<KeyFile | undefined> {
  const user = await findUser(context, { name });
  if (!user) return undefined;
  const tokens: Partial<Record<string, string>> = {
    '%%': '%',
    '%u': user.name,
    '%h': user.home,
    '%U': String(user.uid),
  };
  const expanded = pattern.replace(/%.?/gs, (token) => {
    const text = tokens[token];
    if (text === undefined) throw new ArgumentError(`'${token}' in ${pattern} is none of %u, %U, %h and %%`);
    return text;
  });
  return { path: resolve('/', user.home, expanded), user };
}

export async function readAuthorizedKeys(file: KeyFile | undefined): Promise<AuthorizedKey[]> {
  return ((file && (await readKeyFile(file))) ?? []).flatMap((line) => parseKeyLine(line) ?? []);
}

function satisfies(present: AuthorizedKey, wanted: AuthorizedKey): boolean {
  const words = (key: AuthorizedKey): string[] => key.comment.split(/\s+/);
  const comments = [words(wanted).join(' '), wanted.sourced ? words(wanted)[0] : undefined];
  return (
    present.enc === wanted.enc && present.options === wanted.options && comments.includes(words(present).join(' '))
  );
}

/** By key. Every line that has a key counts: a second one without the options would lift their restrictions. */
export function statusOfKeys(present: AuthorizedKey[], wanted: AuthorizedKey[]): Map<string, Status> {
  const byKey = new Map(wanted.map((key) => [key.key, key]));
  const statuses = new Map<string, Status>(wanted.map(({ key }) => [key, 'add']));
  for (const line of present) {
    const key = byKey.get(line.key);
    if (key && statuses.get(key.key) !== 'update') statuses.set(key.key, satisfies(line, key) ? 'exists' : 'update');
  }
  return statuses;
}

/** Writes each of `keys` where it stands or else at the end, and drops the keys in `unwanted`. Other lines stay. */
export function changeKeys(
  context: Context,
  file: KeyFile,
  keys: AuthorizedKey[],
  unwanted: string[] = [],
): Promise<void> {
  return editKeyFile(context, file, (lines) => {
    const unwritten = new Map(keys.map((key) => [key.key, formatKey(key)]));
    const touched = new Set([...unwritten.keys(), ...unwanted]);
    const kept = lines.flatMap((line) => {
      const key = parseKeyLine(line)?.key ?? '';
      const replacement = touched.has(key) ? unwritten.get(key) : line;
      unwritten.delete(key);
      return replacement ?? [];
    });
    return [...kept, ...unwritten.values()];
  });
}
