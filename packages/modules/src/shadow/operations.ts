import { ArgumentError, type Context } from '@brine/sdk';
import { fileRows, runTool, type Subject } from '../shared/account-tools.ts';

/** Each setting of an account's ageing, by its name as an argument: its field in `shadow.info`, and chage's flag. */
export const AGEING = {
  date: ['lstchg', '--lastday'],
  mindays: ['min', '--mindays'],
  maxdays: ['max', '--maxdays'],
  inactdays: ['inact', '--inactive'],
  warndays: ['warn', '--warndays'],
  expire: ['expire', '--expiredate'],
} as const;

export type Ageing = Partial<Record<keyof typeof AGEING, number | undefined>>;
export const AGEING_SETTINGS = Object.keys(AGEING) as (keyof typeof AGEING)[];

/** A number that is not set is -1. */
export type Shadow = Record<'name' | 'passwd', string> & Record<(typeof AGEING)[keyof typeof AGEING][0], number>;

export async function findShadow(context: Context, { name, root }: Subject): Promise<Shadow | undefined> {
  const row = (await fileRows(context, 'shadow', root)).find(([account]) => account === name);
  if (!row) return undefined;
  const days = (field: number): number => Number(row[field] || -1);
  const passwd = row[1] ?? '';
  return { name, passwd, lstchg: days(2), min: days(3), max: days(4), warn: days(5), inact: days(6), expire: days(7) };
}

export const isLocked = (hash: string): boolean => hash.startsWith('!');

/** useradd leaves `!`, or on Red Hat `!!`, in place of a hash. */
export const isUnset = (hash: string): boolean => /^!+$/.test(hash);

/** chpasswd reads `name:hash` lines, so either could otherwise set another account's password. */
export function checkFitsShadow(what: string, text: string): void {
  if (/[:\n\r\0]/.test(text)) throw new ArgumentError(`${what} cannot contain a colon or a line break`);
}

export function setHash(context: Context, user: Subject, hash: string): Promise<true> {
  checkFitsShadow('The name of a user', user.name);
  checkFitsShadow('A password hash', hash);
  context.secrets.add(hash);
  return runTool(context, ['chpasswd', '--encrypted'], user, `${user.name}:${hash}\n`);
}

export const deletePassword = (context: Context, user: Subject): Promise<true> =>
  runTool(context, ['passwd', '--delete'], user);

export const setLock = (context: Context, user: Subject, locked: boolean): Promise<true> =>
  runTool(context, ['usermod', locked ? '--lock' : '--unlock'], user);

export async function setAgeing(context: Context, user: Subject, ageing: Ageing): Promise<true> {
  const options = AGEING_SETTINGS.flatMap((key) =>
    ageing[key] === undefined ? [] : [`${AGEING[key][1]}=${ageing[key]}`],
  );
  return options.length === 0 || runTool(context, ['chage', ...options], user);
}
