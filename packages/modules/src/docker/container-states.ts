import {
  type Args,
  type Context,
  change,
  defineState,
  ExecutionError,
  failed,
  type Outcome,
  type Plan,
  PrerequisiteError,
  param,
  pending,
  type StateModule,
  type Step,
  settled,
  steps,
} from '@brine/sdk';
import { predicting } from '../shared/commands/prerequisites.ts';
import { isEmpty } from '../shared/fs/permissions.ts';
import { differences } from './compare.ts';
import {
  type Container,
  type Creation,
  changeState,
  createContainer,
  findContainer,
  removeContainer,
  rename,
  runContainer,
  signal,
  stateOf,
} from './containers.ts';
import { clientTimeout, get, type JsonObject, unlessNotFound } from './engine.ts';
import { findImage, type Image, inspectImage, pull } from './images.ts';
import { translationParams } from './input.ts';
import {
  changedKeys,
  chosenSettings,
  connect,
  disconnect,
  type Endpoints,
  endpointsParam,
  inspectNetwork,
} from './networks.ts';
import { type Settings, settingParams, settingsOf } from './settings.ts';

const name = param.text('The container.');
const image = param.text('The image. It is pulled if it is missing.');
const shutdown_timeout = param.int('Seconds that it has to stop. Default: its `stop_timeout`.').optional();

const runningParams = {
  name,
  image,
  ...translationParams,
  force: param.flag('Replace it even if nothing differs.').default(false),
  watch_action: param
    .text('What a watch does: `force` replaces it, and a signal such as `SIGHUP` is sent.')
    .default('force'),
  start: param.flag('Start it if it exists and is stopped.').default(true),
  shutdown_timeout,
  client_timeout: clientTimeout,
  networks: endpointsParam,
  ...settingParams,
};
type Running = Args<typeof runningParams>;

async function requireNetworks(context: Context, networks: Endpoints | undefined): Promise<void> {
  const missing: string[] = [];
  for (const network of networks?.keys() ?? []) {
    if (!(await unlessNotFound(inspectNetwork(context, network)))) missing.push(network);
  }
  if (missing.length > 0) throw new PrerequisiteError(`The following networks are not present: ${missing.join(', ')}`);
}

/** Docker stores `container:NAME` with the id. One that shares the namespace of a replaced container then differs. */
async function resolveNamespaces(context: Context, { HostConfig }: Settings): Promise<void> {
  for (const key of ['NetworkMode', 'IpcMode', 'PidMode']) {
    const other = /^container:(.+)/.exec(String(HostConfig[key]))?.[1];
    const found = other && (await findContainer(context, other));
    if (found) HostConfig[key] = `container:${found.Id}`;
  }
}

function networkSteps(context: Context, { Id, NetworkSettings }: Container, wanted: Endpoints): Step[] {
  const found = new Map(Object.entries(NetworkSettings.Networks ?? {}));
  const changes: JsonObject = {};
  for (const network of new Set([...found.keys(), ...wanted.keys()])) {
    const [old, next] = [found, wanted].map((all) => {
      const endpoint = all.get(network);
      const isAutomatic = endpoint && !chosenSettings(endpoint, Id).IPAMConfig;
      return { ...chosenSettings(endpoint ?? {}, Id), IPConfiguration: isAutomatic ? 'automatic' : null };
    });
    const changed = changedKeys(old ?? {}, next ?? {});
    if (!isEmpty(changed)) changes[network] = changed;
  }
  if (isEmpty(changes)) return [];
  const act = async (): Promise<void> => {
    for (const network of Object.keys(changes)) {
      const endpoint = wanted.get(network);
      if (found.has(network)) await disconnect(context, Id, network);
      if (endpoint) await connect(context, Id, network, endpoint);
    }
  };
  const [expected, done] = ['Network configuration would be updated', 'Network configuration was updated'];
  return [{ expected, done, changes: { container: { Networks: changes } }, act }];
}

/** The new container is made before the old one is touched, so settings that Docker refuses cost no downtime. */
function planCreation(
  context: Context,
  args: Running,
  wanted: Creation,
  old: Container | undefined,
  found: Image | undefined,
  reasons: JsonObject,
): Plan {
  const imageChange = (id: string | null): JsonObject =>
    old?.Image === id ? {} : { image: { old: old?.Image ?? null, new: id } };
  const expected = `Container '${args.name}' would be ${old ? 'replaced' : 'created'}`;
  return pending(expected, { ...reasons, ...imageChange(found?.Id ?? null) }, async (): Promise<Outcome> => {
    const changes: JsonObject = found ? {} : { image: await pull(context, args.image, args.client_timeout) };
    const said: string[] = [];
    try {
      const made = await createContainer(context, { ...wanted, name: old ? undefined : args.name });
      if (old) {
        const removed = await removeContainer(context, old, { stop: true, timeout: args.shutdown_timeout }).catch(
          async (error) => {
            await removeContainer(context, made, { volumes: true });
            throw error;
          },
        );
        Object.assign(changes, reasons, imageChange(made.Image), { container_id: { removed, added: made.Id } });
        await rename(context, made.Id, args.name);
      } else {
        changes.container_id = { added: made.Id };
      }
      said.push(`${old ? 'Replaced' : 'Created'} container '${args.name}'`);
      const before = old ? stateOf(old) : null;
      const after = args.start || !old ? (await changeState(context, made.Id, 'start')).state.new : 'stopped';
      if (before !== after) changes.state = { old: before, new: after };
      if (args.start && after !== 'running') throw new ExecutionError('Container is not running');
      return { comment: said.join('. '), changes };
    } catch (error) {
      if (!(error instanceof ExecutionError)) throw error;
      return { result: false, comment: [...said, error.message].join('. '), changes };
    }
  });
}

function startStep(context: Context, container: Container): Step {
  const old = stateOf(container);
  return {
    expected: 'Container would be started',
    done: `State changed from '${old}' to 'running'`,
    changes: { state: { old, new: 'running' } },
    async act() {
      const { result } = await changeState(context, container.Id, old === 'paused' ? 'unpause' : 'start');
      if (!result) throw new ExecutionError('Container is not running');
    },
  };
}

async function planRunning(args: Running, context: Context): Promise<Plan> {
  const settings = settingsOf(args);
  await requireNetworks(context, args.networks);
  await resolveNamespaces(context, settings);
  const wanted = { image: args.image, settings, networks: args.networks, timeout: args.client_timeout };
  const [old, found] = await Promise.all([findContainer(context, args.name), findImage(context, args.image)]);
  if (!old || args.force || old.Image !== found?.Id) {
    return planCreation(context, args, wanted, old, found, args.force ? { forced_update: true } : {});
  }
  const compare = (info: JsonObject): JsonObject => differences(old, settings, found.Config ?? {}, info);
  // The daemon is slow to describe itself, and that can only excuse a difference.
  const container = isEmpty(compare({})) ? {} : compare(await get(context, '/info'));
  if (!isEmpty(container)) return planCreation(context, args, wanted, old, found, { container });
  const due = [
    ...(args.networks ? networkSteps(context, old, args.networks) : []),
    ...(args.start && stateOf(old) !== 'running' ? [startStep(context, old)] : []),
  ];
  return due.length > 0 ? steps(due, '. ') : settled(`Container '${args.name}' is already configured as specified`);
}

const runParams = {
  name,
  image,
  bg: param.flag('Do not wait for its end.').default(false),
  failhard: param.flag('Fail if its exit code is not 0.').default(true),
  replace: param.flag('Remove a container of that name first.').default(false),
  force: param.flag('Do that even if it is running.').default(false),
  ...translationParams,
  client_timeout: clientTimeout,
  networks: endpointsParam,
  ...settingParams,
};

function planRun(args: Args<typeof runParams>, context: Context): Plan {
  const wanted = { ...args, settings: settingsOf(args), timeout: args.client_timeout };
  return pending(`Container would be run${args.bg ? ' in the background' : ''}`, {}, async () => {
    await inspectImage(context, args.image).catch(() => pull(context, args.image, args.client_timeout));
    const changes = await runContainer(context, wanted, args);
    if (args.bg) return { comment: 'Container was run in the background', changes };
    const comment = `Container ran and exited with a return code of ${changes.ExitCode}`;
    return { result: !args.failhard || changes.ExitCode === 0, comment, changes };
  });
}

export const containerStates: StateModule = {
  doc: 'Keeps Docker containers running, stopped or absent.',
  functions: predicting((subject) => `Container '${subject}' would be changed`, {
    running: defineState({
      doc: 'Makes sure that a container runs with these settings. It is replaced only if they or its image differ.',
      params: runningParams,
      plan: planRunning,
      onWatch(args, context) {
        const action = args.watch_action;
        if (action === 'force') return planRunning({ ...args, force: true }, context);
        const [expected, done] = [`Signal ${action} would be sent to container`, `Sent signal ${action} to container`];
        return change(expected, done, { signal: action }, () => signal(context, args.name, action));
      },
    }),
    run: defineState({ doc: 'Runs a container once.', params: runParams, plan: planRun, onWatch: planRun }),
    stopped: defineState({
      doc: 'Makes sure that containers are not running.',
      params: {
        name,
        containers: param.texts('Several containers, instead of `name`.').optional(),
        shutdown_timeout,
        unpause: param.flag('Stop a paused container too.').default(false),
        error_on_absent: param.flag('Fail if one does not exist.').default(true),
      },
      async plan(args, context) {
        const parts: Step[] = [];
        for (const target of args.containers ?? [args.name]) {
          const found = await findContainer(context, target);
          if (!found && args.error_on_absent)
            throw new PrerequisiteError(`The following container(s) are absent: ${target}`);
          if (!found?.State.Running) {
            parts.push(`Container '${target}' is ${found ? '' : 'absent or '}not running`);
            continue;
          }
          if (found.State.Paused && !args.unpause) return failed(`The following container(s) are paused: ${target}`);
          parts.push({
            expected: `Container '${target}' will be stopped`,
            done: `Container '${target}' was stopped`,
            changes: { [target]: { result: true, state: { old: stateOf(found), new: 'stopped' } } },
            act: () => changeState(context, found.Id, 'stop', args.shutdown_timeout),
          });
        }
        return steps(parts);
      },
    }),
    absent: defineState({
      doc: 'Makes sure that a container does not exist.',
      params: { name, force: param.flag('Remove it even if it is running.').default(false) },
      async plan(args, context) {
        const found = await findContainer(context, args.name);
        if (!found) return settled(`Container '${args.name}' does not exist`);
        const isRunning = found.State.Running;
        if (isRunning && !args.force)
          throw new PrerequisiteError('Container is running, set force to True to forcibly remove it');
        const done = `${isRunning ? 'Forcibly' : 'Successfully'} removed container '${args.name}'`;
        return change(`Container '${args.name}' will be removed`, done, { removed: [found.Id] }, () =>
          removeContainer(context, found, args),
        );
      },
    }),
  }),
};
