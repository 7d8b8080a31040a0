import { ArgumentError, type Context, ExecutionError, PrerequisiteError, param, runChecked } from '@brine/sdk';
import { str } from '@brine/value';

export const acl_type = param.custom(
  'text',
  '`user`, `group`, `other` or `mask`, after `default:` for what new files get.',
  (value) => {
    const [, inherited, letter = ''] = /^(d:|default:)?(u|g|o|m)(?:ser|roup|ther|ask)?$/.exec(str(value)) ?? [];
    const type = { u: 'user', g: 'group', o: 'other', m: 'mask' }[letter];
    if (!type) throw new ArgumentError("must be user, group, other or mask, with or without 'default:'");
    return inherited ? `default:${type}` : type;
  },
);
export const acl_name = param.text("The user or group. Default: the file's own.").default('');
export const perms = param.text('Letters of `rwxX`, or an octal digit.').default('');

/** An entry as setfacl takes it: with `permissions` to set it, and without to remove it. */
export function entryText(type: string, name: string, permissions?: string): string {
  if (/[,:\n]/.test(name + (permissions ?? '')))
    throw new ExecutionError(`'${name}:${permissions ?? ''}' is not one entry of an ACL`);
  return permissions === undefined ? `${type}:${name}` : `${type}:${name}:${permissions || '-'}`;
}

const recursion = (recursive: boolean): string[] => (recursive ? ['--recursive'] : []);

export const setfacl = (context: Context, options: string[], paths: string[], recursive: boolean): Promise<string> =>
  runChecked(context, ['setfacl', ...recursion(recursive), ...options, '--', ...paths]);

/** setfacl itself tells, so `X`, numeric ids and defaults count as it counts them. The mask is `chmod`'s to change. */
export async function wouldChange(
  context: Context,
  option: string,
  path: string,
  recursive: boolean,
): Promise<boolean> {
  const report = await setfacl(context, ['--test', '--no-mask', option], [path], recursive).catch((cause) => {
    // An earlier state may make the path or the account.
    throw cause instanceof ExecutionError ? new PrerequisiteError(cause.message, { cause }) : cause;
  });
  return report.split('\n').some((line) => line && !line.endsWith(': *,*'));
}

export interface FileAcl {
  /** `file`, `owner`, `group` and perhaps `flags`. */
  header: Record<string, string>;
  entries: { type: string; name: string; letters: string }[];
}

const unescaped = (text: string): string =>
  text.replace(/\\(\\|[0-7]{3})/g, (_, code: string) =>
    code === '\\' ? code : String.fromCharCode(Number.parseInt(code, 8)),
  );

export async function readAcls(context: Context, paths: string[], recursive = false): Promise<FileAcl[]> {
  const output = await runChecked(context, ['getfacl', '--absolute-names', ...recursion(recursive), '--', ...paths]);
  return output
    .split('\n\n')
    .filter(Boolean)
    .map((block) => ({
      header: Object.fromEntries(
        Array.from(block.matchAll(/^# (\w+): (.*)/gm), ([, key, value = '']) => [key, unescaped(value)]),
      ),
      entries: Array.from(
        block.matchAll(/^((?:default:)?\w+):([^:]*):(\S{3})/gm),
        ([, type = '', name = '', letters = '']) => ({ type, name: unescaped(name), letters }),
      ),
    }));
}
