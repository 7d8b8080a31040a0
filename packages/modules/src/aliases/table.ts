import { which } from '@brine/runtime';
import { ArgumentError, type Context, type Param, param } from '@brine/sdk';
import { configuredPath } from '../hosts/setting.ts';
import { editText, readTextFile } from '../shared/fs/text.ts';
import { withLock } from '../shared/os/lock.ts';

/** An alias with its target, which goes on over the lines that start with white space. */
const ENTRY = /^("[^"\n]*"|[^\s:#"][^:#\n]*):(.*(?:\n[ \t]+\S.*)*)(?:\n|$)/gm;
const QUOTED_OR_COMMENT = /"[^"\n]*"|(?<![ \t])[ \t]+#.*/g;

function readTarget(written: string): { target: string; comment: string } {
  let comment = '';
  const bare = written.replace(QUOTED_OR_COMMENT, (found) => {
    if (found.startsWith('"')) return found;
    comment += found;
    return '';
  });
  const lines = bare.split('\n').map((line) => line.trim());
  return { target: lines.filter(Boolean).join(' '), comment };
}

export function parseAliases(text: string): Map<string, string> {
  return new Map(
    Array.from(text.matchAll(ENTRY), ([, name = '', written = '']) => [name.trim(), readTarget(written).target]),
  );
}

/** Leaves one entry for `alias`, where its first was, or without a target none. Other lines stay as they are. */
export function withAlias(text: string, alias: string, target: string | undefined): string {
  let unwritten = target;
  const edited = text.replace(ENTRY, (entry, name: string, written: string) => {
    if (name.trim() !== alias) return entry;
    const line = unwritten === undefined ? '' : `${alias}: ${unwritten}${readTarget(written).comment}\n`;
    unwritten = undefined;
    return line;
  });
  if (unwritten === undefined) return edited;
  return `${edited}${edited === '' || edited.endsWith('\n') ? '' : '\n'}${alias}: ${unwritten}\n`;
}

export const alias = param.text('The local name that mail is sent to.');

export const target: Param<string> = param.custom(
  'text or list',
  'Where the mail goes: one recipient, or several.',
  (value) => {
    const text = param.texts('').shape.read(value).join(', ').trim();
    if (text === '') throw new ArgumentError('cannot be empty');
    return text;
  },
);

/** Refuses what would be read back as something else, such as a second alias. */
export function checkAlias(name: string, wanted: string): void {
  if (/[\n\r\0]/.test(name + wanted) || parseAliases(withAlias('', name, wanted)).get(name) !== wanted) {
    throw new ArgumentError(`'${name}: ${wanted}' is not one valid line of an aliases file`);
  }
}

const aliasesPath = (context: Context): Promise<string> => configuredPath(context, 'aliases.file', '/etc/aliases');

export const readAliases = async (context: Context): Promise<Map<string, string>> =>
  parseAliases((await readTextFile(await aliasesPath(context))).text);

/** Sets or removes an alias, and has the mail server's database rebuilt. Gives a warning if that fails. */
export async function saveAlias(context: Context, name: string, wanted: string | undefined): Promise<string[]> {
  if (wanted !== undefined) checkAlias(name, wanted);
  const path = await aliasesPath(context);
  const changed = await withLock(context, 'aliases', () =>
    editText(context, path, (text) => withAlias(text, name, wanted)),
  );
  if (!changed || !which('newaliases')) return [];
  const { code, stderr } = await context.exec(['newaliases']);
  return code === 0
    ? []
    : [
        `${path} is saved, but newaliases exited with ${code}, so mail may not follow it yet: ${stderr.toString().trim()}`,
      ];
}
