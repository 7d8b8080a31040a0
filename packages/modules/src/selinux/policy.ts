// The labels that SELinux's policy gives to files and ports.
import { type Context, defineFact, ExecutionError, param, runChecked } from '@brine/sdk';
import { Dict, dict } from '@brine/value';
import type { CommandResult } from '../shared/commands/run.ts';
import { longOptions, runTool } from '../shared/commands/tool.ts';
import { expandGlob } from '../shared/fs/patterns.ts';
import { optionalText } from '../shared/optional.ts';

export const FILE_TYPES = {
  a: 'all files',
  f: 'regular file',
  d: 'directory',
  c: 'character device',
  b: 'block device',
  s: 'socket',
  l: 'symbolic link',
  p: 'named pipe',
};
type FileType = keyof typeof FILE_TYPES;

export const filespec = param.text('The paths, as a regular expression.');
export const filetype = param.choice(Object.keys(FILE_TYPES) as FileType[], 'The kind of file: `a` for all.');
export const sel_type = param.text('The SELinux type.');
export const labelParams = { sel_user: optionalText('The SELinux user.'), sel_level: optionalText('The MLS range.') };
export const recursive = param.flag('Include all that is below it.').default(false);
export const portName = param.text('The protocol and port or range, as `tcp/8080`.');
export const portParams = {
  protocol: optionalText('The protocol, instead of that in `name`.'),
  port: optionalText('The port or range, instead of that in `name`.'),
};
export const sel_range = optionalText('The MLS range.');

type Label = Record<'sel_user' | 'sel_role' | 'sel_type' | 'sel_level', string>;

function labelOf(text: string): Label {
  const [sel_user = '', sel_role = '', type = '', ...level] = text.split(':');
  return { sel_user, sel_role, sel_type: type || text, sel_level: level.join(':') };
}

export interface FileRule {
  name: string;
  filetype?: FileType | undefined;
  sel_type?: string | undefined;
  sel_user?: string | undefined;
  sel_level?: string | undefined;
}

const FILE_RULE = new RegExp(`^(\\S.*?) +(${Object.values(FILE_TYPES).join('|')}) +(\\S+) *$`, 'gm');

// semanage takes about a second, and a tree may have dozens of these states.
const fileRules = defineFact(async (context) =>
  Array.from(
    (await runChecked(context, ['semanage', 'fcontext', '--list'])).matchAll(FILE_RULE),
    ([, spec, type, label = '']) => ({
      filespec: spec,
      filetype: type,
      ...labelOf(label),
    }),
  ),
);

/** The rule for these paths, if it has the parts that are given. A local rule comes last, and overrides the policy's. */
export async function findFileRule(
  context: Context,
  wanted: FileRule,
): Promise<(Label & { filetype: string | undefined }) | undefined> {
  const found = (await fileRules.get(context)).findLast(
    (rule) => rule.filespec === wanted.name && (!wanted.filetype || rule.filetype === FILE_TYPES[wanted.filetype]),
  );
  const parts = ['sel_type', 'sel_user', 'sel_level'] as const;
  return parts.every((part) => !wanted[part] || wanted[part] === found?.[part]) ? found : undefined;
}

const semanage = (
  context: Context,
  kind: string,
  verb: string,
  options: Record<string, string | undefined>,
  subject: string,
): Promise<CommandResult> =>
  runTool(context, ['semanage', kind, `--${verb}`, ...longOptions(options), '--', subject], {});

export async function setFileRule(context: Context, rule: FileRule): Promise<CommandResult> {
  const exists = await findFileRule(context, { name: rule.name, filetype: rule.filetype ?? 'a' });
  fileRules.forget(context);
  const options = { ftype: rule.filetype, type: rule.sel_type, seuser: rule.sel_user, range: rule.sel_level };
  return semanage(context, 'fcontext', exists ? 'modify' : 'add', options, rule.name);
}

export function deleteFileRule(context: Context, rule: FileRule): Promise<CommandResult> {
  fileRules.forget(context);
  return semanage(context, 'fcontext', 'delete', { ftype: rule.filetype }, rule.name);
}

export function restorecon(
  context: Context,
  args: { name: string; recursive: boolean },
  dry: boolean,
): Promise<CommandResult> {
  const matches = expandGlob(args.name);
  const options = ['-v', ...(dry ? ['-n'] : ['-F']), ...(args.recursive ? ['-R'] : [])];
  return runTool(context, ['restorecon', ...options, '--', ...(matches.length > 0 ? matches : [args.name])], {});
}

/** For each file in restorecon's report, the parts of its label that change. */
export function relabellings(report: string): Dict {
  const changes = new Dict();
  for (const [, path = '', from = '', to = ''] of report.matchAll(
    /^(?:Would relabel|Relabeled) (.*) from (\S+) to (\S+)$/gm,
  )) {
    const without = (label: string, other: string): Record<string, string> =>
      Object.fromEntries(
        Object.entries(labelOf(label)).filter(([part, value]) => value !== labelOf(other)[part as keyof Label]),
      );
    changes.set(path, dict({ old: without(from, to), new: without(to, from) }));
  }
  return changes;
}

export interface PortRule {
  name: string;
  protocol: string | undefined;
  port: string | undefined;
  sel_type?: string | undefined;
  sel_range?: string | undefined;
}

function portOf({ name, protocol, port }: PortRule): [protocol: string, port: string] {
  const text = protocol && port ? `${protocol}/${port}` : name;
  const [, proto, ports] = /^(tcp|udp|sctp|dccp)\/(\d+(?:-\d+)?)$/.exec(text) ?? [];
  if (!proto || !ports) throw new ExecutionError(`'${text}' is not a protocol and port, such as tcp/8080`);
  return [proto, ports];
}

export async function findPortRule(
  context: Context,
  wanted: PortRule,
): Promise<Record<'sel_type' | 'protocol' | 'port', string> | undefined> {
  const [proto, number] = portOf(wanted);
  const rows = (await runChecked(context, ['semanage', 'port', '--list'])).matchAll(/^(\w+) +(\w+) +(\d.*?) *$/gm);
  return Array.from(rows, ([, type = '', protocol = '', port = '']) => ({ sel_type: type, protocol, port })).find(
    (rule) =>
      rule.protocol === proto &&
      rule.port.split(', ').includes(number) &&
      (wanted.sel_type ?? rule.sel_type) === rule.sel_type,
  );
}

export async function setPortRule(context: Context, rule: PortRule): Promise<CommandResult> {
  const [proto, port] = portOf(rule);
  const exists = await findPortRule(context, { ...rule, sel_type: undefined });
  return semanage(
    context,
    'port',
    exists ? 'modify' : 'add',
    { proto, type: rule.sel_type, range: rule.sel_range },
    port,
  );
}

export function deletePortRule(context: Context, rule: PortRule): Promise<CommandResult> {
  const [proto, port] = portOf(rule);
  return semanage(context, 'port', 'delete', { proto }, port);
}
