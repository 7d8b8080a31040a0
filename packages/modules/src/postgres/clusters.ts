// Debian's clusters, through the programs of postgresql-common.
import { normalize } from 'node:path';
import {
  type Args,
  type Context,
  defineFunction,
  defineState,
  type ExecutionFunction,
  failed,
  param,
  type StateModule,
  settled,
} from '@brine/sdk';
import { planAction, planRemoval } from '../shared/action-plan.ts';
import { predicting, requireProgram } from '../shared/commands/prerequisites.ts';
import type { CommandResult } from '../shared/commands/run.ts';
import { longOptions, outputOf, runTool } from '../shared/commands/tool.ts';
import { optionalText, unlessEmpty } from '../shared/optional.ts';

const identity = {
  version: param.text("PostgreSQL's major version."),
  name: param.text('The cluster.').default('main'),
};
const port = unlessEmpty(param.int('Its port. Default: the next free one.'));
const encoding = optionalText('Its encoding.');
const locale = optionalText('Its locale.');
const storage = {
  datadir: optionalText('The folder of its data.'),
  allow_group_access: param.flag("Let the folder's group read the data.").default(false),
  data_checksums: param.flag('Keep a checksum of each page.').default(false),
  wal_segsize: optionalText('The megabytes of a WAL segment.'),
};
const creating = { ...identity, port, locale, encoding, ...storage };

type Identity = Args<typeof identity>;
type Cluster = Record<'status' | 'user' | 'datadir' | 'log', string> & { port: number };

const labelOf = ({ version, name }: Identity): string => `${version}/${name}`;

async function run(context: Context, program: string, words: string[]): Promise<CommandResult> {
  const result = await runTool(context, [requireProgram(program), ...words], {});
  outputOf(context, program, result);
  return result;
}

async function listClusters(context: Context): Promise<Map<string, Cluster>> {
  const { stdout } = await run(context, 'pg_lsclusters', ['--no-header']);
  const rows = stdout.matchAll(/^(\S+) +(\S+) +(\d+) +(\S+) +(\S+) +(.+?) +(\S+)$/gm);
  return new Map(
    Array.from(rows, ([, version, name, number, status = '', user = '', datadir = '', log = '']) => [
      `${version}/${name}`,
      { port: Number(number), status, user, datadir, log },
    ]),
  );
}

function createCluster(context: Context, args: Args<typeof creating>): Promise<CommandResult> {
  const own = longOptions({ port: args.port, locale: args.locale, encoding: args.encoding, datadir: args.datadir });
  const forInitdb = longOptions({
    'allow-group-access': args.allow_group_access,
    'data-checksums': args.data_checksums,
    'wal-segsize': args.wal_segsize,
  });
  return run(context, 'pg_createcluster', [...own, '--', args.version, args.name, ...forInitdb]);
}

const dropCluster = (context: Context, { version, name }: Identity, stop: boolean): Promise<CommandResult> =>
  run(context, 'pg_dropcluster', [...longOptions({ stop }), '--', version, name]);

export const clusterFunctions: Record<string, ExecutionFunction> = {
  cluster_list: defineFunction({
    doc: "Debian's clusters, each as `version/name`.",
    params: { verbose: param.flag('Give the port, status and folders of each.').default(false) },
    async run({ verbose }, context) {
      const clusters = await listClusters(context);
      return verbose ? Object.fromEntries(clusters) : [...clusters.keys()];
    },
  }),
  cluster_exists: defineFunction({
    doc: 'Whether a cluster exists.',
    params: identity,
    run: async (args, context) => (await listClusters(context)).has(labelOf(args)),
  }),
  cluster_create: defineFunction({
    doc: 'Creates a cluster.',
    params: creating,
    run: async (args, context) => ({ ...(await createCluster(context, args)) }),
  }),
  cluster_remove: defineFunction({
    doc: 'Removes a cluster with all its data.',
    params: { ...identity, stop: param.flag('Stop it first.').default(false) },
    run: async (args, context) => ({
      ...(await dropCluster(context, args, args.stop)),
      changes: `Successfully removed cluster ${labelOf(args)}`,
    }),
  }),
};

const present = defineState({
  doc: 'Makes sure that a cluster exists. It is not started.',
  params: { ...identity, port, encoding, locale, ...storage },
  async plan(args, context) {
    const label = labelOf(args);
    const found = (await listClusters(context)).get(label);
    if (!found) {
      return planAction(
        label,
        'Present',
        [
          `Cluster ${label} is set to be created`,
          `The cluster ${label} has been created`,
          `Failed to create cluster ${label}`,
        ],
        () => createCluster(context, args),
      );
    }
    const isElsewhere = args.datadir && normalize(`${args.datadir}/`) !== normalize(`${found.datadir}/`);
    if (!isElsewhere && (args.port ?? found.port) === found.port) return settled(`Cluster ${label} is already present`);
    return failed(
      `Cluster ${label} has wrong parameters which couldn't be changed on fly. It has port ${found.port} and datadir ${found.datadir}`,
    );
  },
});

const absent = defineState({
  doc: 'Makes sure that a cluster does not exist. It is stopped, and its data is removed.',
  params: identity,
  plan: async (args, context) =>
    planRemoval(args.name, `Cluster ${labelOf(args)}`, (await listClusters(context)).has(labelOf(args)), () =>
      dropCluster(context, args, true),
    ),
});

export const clusterStates: StateModule = {
  doc: "PostgreSQL's clusters, on Debian and Ubuntu.",
  functions: predicting((name) => `Cluster ${name} would be brought in line`, { present, absent }),
};
