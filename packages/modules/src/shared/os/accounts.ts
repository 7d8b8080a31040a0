import { readFileSync } from 'node:fs';
import { accountRows, type User, userOfRow, which } from '@brine/runtime';
import { type Context, defineFact, defineMemo, ExecutionError } from '@brine/sdk';

export type { User };

export interface Group {
  name: string;
  passwd: string;
  gid: number;
  members: string[];
}

export interface AccountDatabase<Entry> {
  /** By name, or by number. Asks the name service about what the local file lacks. */
  find(context: Context, key: string | number): Promise<Entry | undefined>;
  require(context: Context, key: string | number): Promise<Entry>;
  /** The entries of the local file. */
  local(context: Context): Promise<Entry[]>;
  forget(context: Context): void;
}

interface Table<Entry> {
  text: string;
  entries: Entry[];
  byKey: Map<string | number, Entry>;
}

function accountDatabase<Entry extends { name: string }>(
  database: 'passwd' | 'group',
  parse: (fields: string[]) => Entry,
  numberOf: (entry: Entry) => number,
): AccountDatabase<Entry> {
  const parseLines = (text: string): Entry[] => accountRows(text).map(parse);

  function tableOf(text: string): Table<Entry> {
    const entries = parseLines(text);
    const byKey = new Map<string | number, Entry>();
    for (const entry of entries.toReversed()) byKey.set(entry.name, entry).set(numberOf(entry), entry);
    return { text, entries, byKey };
  }

  // The file is read again after every state that acts, and seldom differs.
  const parsed = defineMemo((): { table?: Table<Entry> } => ({}));
  const known = defineFact((context) => {
    const text = readFileSync(`/etc/${database}`, 'utf8');
    const last = parsed.get(context);
    if (last.table?.text !== text) last.table = tableOf(text);
    return { ...last.table, lookedUp: new Map<string | number, Entry | undefined>() };
  });

  async function find(context: Context, key: string | number): Promise<Entry | undefined> {
    const { byKey, lookedUp } = known.get(context);
    if (byKey.has(key) || lookedUp.has(key) || !which('getent')) return byKey.get(key) ?? lookedUp.get(key);
    const { code, stdout, stderr } = await context
      .derive({ runas: undefined })
      .exec(['getent', database, '--', `${key}`]);
    // 2 is "no such key".
    if (code !== 0 && code !== 2) throw new ExecutionError(`Cannot look up '${key}' in ${database}: ${stderr}`);
    const [entry] = parseLines(stdout.toString());
    lookedUp.set(key, entry);
    return entry;
  }

  return {
    find,
    async require(context, key) {
      const entry = await find(context, key);
      if (!entry) throw new ExecutionError(`${database === 'passwd' ? 'User' : 'Group'} ${key} is not available`);
      return entry;
    },
    local: async (context) => known.get(context).entries,
    forget: known.forget,
  };
}

export function groupOfRow([name = '', passwd = '', gid, members = '']: string[]): Group {
  return { name, passwd, gid: Number(gid), members: members.split(',').filter(Boolean) };
}

export const users = accountDatabase('passwd', userOfRow, (user) => user.uid);
export const groups = accountDatabase('group', groupOfRow, (group) => group.gid);
