// Groups of packages, which dnf and pacman have.
import {
  type Context,
  defineFunction,
  defineState,
  ExecutionError,
  type ExecutionFunction,
  failed,
  PrerequisiteError,
  param,
  pending,
  settled,
  unlessBlocked,
} from '@brine/sdk';
import { repoFlags } from './dnf.ts';
import { dnfProgram } from './dnf-program.ts';
import type { RepoOptions } from './manager.ts';
import { changesOf, install } from './operations.ts';
import * as shared from './params.ts';
import { managerOf } from './provider.ts';
import { refreshIfDue } from './refresh.ts';

const KINDS = ['mandatory', 'optional', 'default', 'conditional'] as const;
type Group = Record<(typeof KINDS)[number], string[]>;

/** dnf 4 indents the members under a heading, and dnf 5 puts each after a colon. */
function membersIn(text: string, heading: string): string[] {
  const [, list = ''] = new RegExp(`^ ?${heading} *:(.*\\n(?: {2,}.*\\n)*)`, 'im').exec(text) ?? [];
  return list
    .split('\n')
    .map((line) => line.replace(/^[\s:=+-]+|\s+$/g, ''))
    .filter(Boolean);
}

/** The groups of an environment are expanded to their packages. */
async function readGroup(context: Context, name: string, options: RepoOptions): Promise<Group> {
  const { kind } = managerOf(context);
  if (kind !== 'dnf' && kind !== 'pacman') throw new ExecutionError(`${kind} has no groups of packages`);
  if (name.startsWith('-')) throw new ExecutionError(`'${name}' is not the name of a group`);
  const argv =
    kind === 'dnf'
      ? [dnfProgram(), '-q', '-y', ...repoFlags(options), 'group', 'info', '--hidden']
      : ['pacman', '--sync', '--groups', '--quiet'];
  const { stdout, stderr } = await context.exec([...argv, name]);
  const text = stdout.toString();
  if (!text.trim()) throw new PrerequisiteError(`Group '${name}' not found. ${stderr}`.trim());
  const group: Group = { mandatory: [], optional: [], default: [], conditional: [] };
  if (kind === 'pacman') return { ...group, default: text.trim().split('\n') };
  const inner = [];
  for (const member of membersIn(text, 'mandatory groups')) inner.push(await readGroup(context, member, options));
  for (const one of KINDS)
    group[one] = [...new Set([...membersIn(text, `${one} packages`), ...inner.flatMap((part) => part[one])])];
  return group;
}

const name = param.text("The group's name or id.");
const repos = { fromrepo: shared.fromrepo, ...shared.repoParams };
const choosing = {
  skip: param.commaList('Default packages to leave out.').default([]),
  include: param.commaList('Further packages, such as optional ones.').default([]),
  fromrepo: shared.fromrepo,
  skip_verify: shared.skip_verify,
  ...shared.installParams,
};

/** A group names packages for every architecture, so those that no repository has are passed over, as by dnf. */
async function missingOf(
  context: Context,
  group: Group,
  args: RepoOptions & Record<'skip' | 'include', string[]>,
): Promise<string[]> {
  const manager = managerOf(context);
  const { installed } = await manager.inventory(context);
  const members = [...group.mandatory, ...group.default.filter((one) => !args.skip.includes(one))].filter(
    (one) => !installed.has(one),
  );
  const offered = await manager.candidates(context, members, args);
  return [
    ...new Set([...members.filter((one) => offered.has(one)), ...args.include.filter((one) => !installed.has(one))]),
  ];
}

export const groupFunctions: Record<string, ExecutionFunction> = {
  group_info: defineFunction({
    doc: "dnf and pacman: a group's mandatory, default, optional and conditional packages.",
    params: { name, expand: param.ignored("An environment's groups are always expanded."), ...repos },
    run: (args, context) => readGroup(context, args.name, args),
  }),
  group_diff: defineFunction({
    doc: "dnf and pacman: which of a group's packages are installed.",
    params: { name, ...repos },
    async run(args, context) {
      const group = await readGroup(context, args.name, args);
      const { installed } = await managerOf(context).inventory(context);
      const having = (names: string[], has: boolean): string[] => names.filter((one) => installed.has(one) === has);
      return Object.fromEntries(
        KINDS.map((kind) => [
          kind,
          { installed: having(group[kind], true), 'not installed': having(group[kind], false) },
        ]),
      );
    },
  }),
  group_install: defineFunction({
    doc: 'dnf and pacman: installs the mandatory and default packages of groups.',
    changesPackages: true,
    params: { name: param.commaList('The groups.'), ...choosing },
    async run(args, context) {
      const missing = [];
      for (const one of args.name)
        missing.push(...(await missingOf(context, await readGroup(context, one, args), args)));
      return changesOf(
        await install(
          context,
          missing.map((one) => ({ name: one })),
          args,
        ),
      );
    },
  }),
};

export const groupInstalled = defineState({
  doc: 'dnf and pacman: makes sure that the mandatory and default packages of a group are installed.',
  params: { name, ...choosing, refresh: shared.refreshOnce },
  plan: (args, context) =>
    unlessBlocked(`Group '${args.name}' will be installed`, async () => {
      await refreshIfDue(context, args);
      const group = await readGroup(context, args.name, args);
      const needed = group.mandatory.filter((one) => args.skip.includes(one));
      if (needed.length > 0) return failed(`The following mandatory packages cannot be skipped: ${needed.join(', ')}`);
      const missing = await missingOf(context, group, args);
      if (missing.length === 0) return settled(`Group '${args.name}' is already installed`);
      const predicted = Object.fromEntries(missing.map((one) => [one, { new: 'installed', old: '' }]));
      return pending(`Group '${args.name}' will be installed`, predicted, async () => {
        const { changes, failure } = await install(
          context,
          missing.map((one) => ({ name: one })),
          args,
        );
        return { result: !failure, changes, comment: failure?.message ?? `Group '${args.name}' was installed` };
      });
    }),
});
