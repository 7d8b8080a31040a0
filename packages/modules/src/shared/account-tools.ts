import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { accountRows } from '@brine/runtime';
import { ArgumentError, type Context, defineFact, ExecutionError, type Param, param, runChecked } from '@brine/sdk';
import { str } from '@brine/value';
import { attempt } from './fs/errors.ts';
import { groups, users } from './os/accounts.ts';

/** An account, on this machine or in the system that is mounted at `root`. */
export interface Subject {
  name: string;
  root?: string | undefined;
}

type Database = 'passwd' | 'group' | 'shadow';

export const root = param.text('Work on the system that is mounted at this folder.').optional().unlessEmpty();
export const local = param
  .flag('Mean the account in the local files, and never one of the same name in a directory such as LDAP.')
  .default(false);

/** Templates often give '' for a setting that the pillar lacks. */
export const setting = (doc: string): Param<string | undefined> => param.text(doc).optional().unlessEmpty();

export const wholeNumber = (doc: string): Param<number | undefined> => param.int(doc).optional();

/** A day as /etc/shadow counts them, from 1970. */
export const day = (doc: string): Param<number> =>
  param.custom('days since 1970, or YYYY-MM-DD', doc, (value) => {
    const days = /^\d{4}-\d\d-\d\d$/.test(str(value)) ? Date.parse(str(value)) / 86_400_000 : Number(str(value));
    if (!Number.isInteger(days))
      throw new ArgumentError('must be a number of days since 1970, or a date as YYYY-MM-DD');
    return days;
  });

const tables = defineFact(() => new Map<string, Promise<string[][]>>());

function table(context: Context, key: string, read: () => Promise<string>): Promise<string[][]> {
  const known = tables.get(context);
  const rows = known.get(key) ?? read().then(accountRows);
  known.set(key, rows);
  return rows;
}

/** The fields of each entry in one of the account files. */
export function fileRows(context: Context, database: Database, root = '/'): Promise<string[][]> {
  const path = join(root, 'etc', database);
  return table(context, path, () => attempt(`Cannot read ${path}`, () => readFile(path, 'utf8')));
}

/** Whether accounts may come from LDAP or the like, besides the files. */
export const hasDirectory = defineFact(async () => {
  const { readLines } = await import('./fs/text.ts');
  const sources = (await readLines('/etc/nsswitch.conf'))
    .filter((line) => /^\s*(passwd|group|initgroups):/.test(line))
    .flatMap((line) => line.replace(/^.*?:|\[.*?\]|#.*/g, '').match(/\S+/g) ?? []);
  return sources.some((source) => source !== 'files' && source !== 'systemd');
});

/** Every entry that the name service lists. */
export async function allRows(context: Context, database: Database, root?: string): Promise<string[][]> {
  if (root !== undefined || !(await hasDirectory.get(context))) return fileRows(context, database, root);
  return table(context, database, () => runChecked(context, ['getent', database]));
}

/** For an account that the name service knows: whether `local` means another, which the files do not hold yet. */
export async function isLocalMissing(
  context: Context,
  database: Database,
  wanted: { name: string; local: boolean },
): Promise<boolean> {
  return wanted.local && !(await fileRows(context, database)).some(([name]) => name === wanted.name);
}

export const namesakeInDirectory = (name: string): string =>
  `'${name}' comes from a directory such as LDAP, so a local account of the same name cannot be made`;

export function forgetAccounts(context: Context): void {
  for (const cached of [users, groups, tables]) cached.forget(context);
}

/** Runs useradd or one of its kin. `subject.name`, unless the tool reads it from `stdin`, is its last argument. */
export async function runTool(
  context: Context,
  [tool = '', ...options]: string[],
  subject: Subject,
  stdin?: string,
): Promise<true> {
  const chroot = subject.root === undefined ? [] : ['--root', subject.root];
  try {
    await runChecked(context, [tool, ...chroot, ...options, ...(stdin === undefined ? ['--', subject.name] : [])], {
      stdin,
    });
    return true;
  } finally {
    forgetAccounts(context);
  }
}

/** `[flag, value]`, or nothing where there is no value. For `true`, the flag alone. */
export function option(flag: string, value: string | number | boolean | undefined): string[] {
  if (value === undefined || value === false) return [];
  return value === true ? [flag] : [flag, String(value)];
}

/** Why `steps` stopped, if they did. A state that fails half-way still has to report what it changed. */
export async function failureOf(steps: () => Promise<unknown>): Promise<string | undefined> {
  try {
    await steps();
    return undefined;
  } catch (error) {
    if (error instanceof ExecutionError) return error.message;
    throw error;
  }
}
