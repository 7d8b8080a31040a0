import { ArgumentError, Param, param } from '@brine/sdk';
import { isDict, str, truthy, type Value } from '@brine/value';
import type { Account } from '../fs/permissions.ts';
import type { Candidate } from './sources.ts';

/** The digits are octal however they are written: `644`, `'0644'` and `0o644` are one mode. */
export function readMode(value: Value): number | undefined {
  if (value === '') return undefined;
  const digits = /^["']?(?:0o)?0*([0-7]{1,4})["']?$/.exec(str(value))?.[1];
  if (digits === undefined) throw new ArgumentError(`must be an octal mode such as '0644', not '${str(value)}'`);
  return Number.parseInt(digits, 8);
}

const isKeep = (value: Value): boolean => /^keep$/i.test(str(value));

/** With no source to take it from, a mode that is to be kept is one that is not given. */
export const modeParam = (doc: string): Param<number | undefined> =>
  param.custom('mode', doc, (value) => (isKeep(value) ? undefined : readMode(value))).optional();

export const modeOrKeepParam = (doc: string): Param<number | 'keep' | undefined> =>
  param.custom('mode or keep', doc, (value) => (isKeep(value) ? 'keep' : readMode(value))).optional();

function readAccount(value: Value): Account | undefined {
  if (value === false) return undefined;
  return typeof value === 'number' && value >= 0 ? value : str(value) || undefined;
}

export const accountParam = (doc: string): Param<Account | undefined> =>
  param.custom('name or number', doc, readAccount).optional();

/** Text that an author switches off with False or an empty string. */
export const switchableText = (doc: string): Param<string | undefined> =>
  param.custom('text', doc, (value) => (truthy(value) ? str(value) : undefined)).optional();

export const patternsParam = (doc: string): Param<string[] | undefined> =>
  param.custom('text or list', doc, (value) => (truthy(value) ? [value].flat().map(str) : undefined)).optional();

/** As `param.choice`, in any letter case. */
export function wordParam<const Word extends string>(words: readonly Word[], doc: string): Param<Word> {
  const { shape } = param.choice(words, doc);
  return new Param({ ...shape, read: (value) => shape.read(str(value).toLowerCase()) });
}

export const ownerParams = {
  user: accountParam('The user who owns it.').alias('owner'),
  group: accountParam('The group that owns it.'),
};

export const makedirsParam = param.flag('Create missing parent directories.').default(false);
export const showChangesParam = param.flag('Show a diff of the change.').default(true);
export const saltenvParam = param.text('The environment that `salt://` means.').optional();

const backupSuffix = param.custom(
  'text or False',
  'Keep the old content beside the file, under this suffix.',
  (value) => {
    if (value === true) return '.bak';
    return truthy(value) ? str(value) : '';
  },
);
export const backupSuffixParam = new Param({ ...backupSuffix.shape, takesNone: true }).default('.bak');

function readCandidates(value: Value): Candidate[] {
  return (Array.isArray(value) ? value : [value]).flatMap((item): Candidate[] => {
    if (!isDict(item)) return truthy(item) ? [{ url: str(item) }] : [];
    return Array.from(item, ([url, hash]) => ({ url: str(url), sourceHash: truthy(hash) ? str(hash) : undefined }));
  });
}

export const sourceParam = param.custom(
  'URL or list',
  'A salt://, file:// or http(s):// URL, or an absolute path. Of a list, the first that exists is used; an item may be `URL: HASH`.',
  readCandidates,
);

export const hashParams = {
  source_hash: switchableText('The digest of the source, alone or as `TYPE=DIGEST`, or the URL of a checksum file.'),
  source_hash_name: switchableText('The name to look for in the checksum file.'),
};

export const skipVerifyParam = param.flag('Accept an http(s) source without checking a digest.').default(false);
export const useEtagParam = param.flag('Ask the server, by ETag, whether the cached copy is current.').default(false);
export const verifySslParam = param.flag("Check an https server's certificate.").default(true);

export const templateParams = {
  template: switchableText('The engine that renders the content: `jinja` or `py`.'),
  context: param.dict('Variables for the template.').optional(),
  defaults: param.dict('Variables for the template, where `context` does not set them.').optional(),
};

const windowsOnly = param.ignored('For Windows.');
export const windowsParams = {
  win_owner: windowsOnly,
  win_perms: windowsOnly,
  win_deny_perms: windowsOnly,
  win_inheritance: windowsOnly,
  win_perms_reset: windowsOnly,
};

function readTime(value: Value): number {
  if (/^[+-]?\d+(\.\d+)?$/.test(str(value).trim())) return Number(str(value));
  throw new ArgumentError('is not a time: atime and mtime must be integers, the seconds since 1970');
}

export const timeParams = {
  atime: param
    .custom('number', 'The time of the last access, in seconds since 1970. Default: now.', readTime)
    .optional(),
  mtime: param
    .custom('number', 'The time of the last change, in seconds since 1970. Default: now.', readTime)
    .optional(),
};

export const nodeParams = {
  name: param.text('The path.'),
  ntype: param.choice(['c', 'b', 'p'], 'A character device, a block device or a named pipe.'),
  major: param.int('The major number of a device.').default(0),
  minor: param.int('The minor number of a device.').default(0),
  ...ownerParams,
  mode: modeParam('The permissions. Default: 0600.'),
};
