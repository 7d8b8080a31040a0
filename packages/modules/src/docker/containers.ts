import { buffer } from 'node:stream/consumers';
import { type Context, ExecutionError } from '@brine/sdk';
import { creationBody } from './compare.ts';
import { get, type JsonObject, path, post, remove, stream, unlessNotFound } from './engine.ts';
import { connect, disconnect, type Endpoint, type Endpoints } from './networks.ts';
import type { Settings } from './settings.ts';

export type Container = Settings & {
  Id: string;
  Name: string;
  Image: string;
  State: { Running: boolean; Paused: boolean; Pid: number; ExitCode: number };
  NetworkSettings: { Networks: Record<string, Endpoint> | null; Ports: JsonObject | null };
};
export type State = 'running' | 'paused' | 'stopped';
export type StateChange = { result: boolean; state: { old: State; new: State | null }; comment?: string };

export const inspectContainer = (context: Context, name: string): Promise<Container> =>
  get(context, path`/containers/${name}/json`);

/** Docker also answers to the start of an id, so a missing container `db` could be mistaken for another. */
export const isCalled = (name: string, found: { Id: string; Name: string }): boolean =>
  found.Name.replace(/^\//, '') === name.replace(/^\//, '') || (name.length >= 12 && found.Id.startsWith(name));

export async function findContainer(context: Context, name: string): Promise<Container | undefined> {
  const found = await unlessNotFound(inspectContainer(context, name));
  return found && isCalled(name, found) ? found : undefined;
}

export function stateOf({ State }: Container): State {
  if (State.Paused) return 'paused';
  return State.Running ? 'running' : 'stopped';
}

const RESULTS = {
  start: 'running',
  restart: 'running',
  unpause: 'running',
  pause: 'paused',
  stop: 'stopped',
  kill: 'stopped',
} as const;

/** `seconds` is how long it has to stop, by default its own `stop_timeout`. */
export async function changeState(
  context: Context,
  name: string,
  action: keyof typeof RESULTS,
  seconds?: number,
): Promise<StateChange> {
  const old = stateOf(await inspectContainer(context, name));
  const expected = RESULTS[action];
  if (old === expected && action !== 'restart') {
    return { result: action === 'stop', state: { old, new: old }, comment: `Container '${name}' already ${old}` };
  }
  await post(context, path`/containers/${name}/${action}`, { query: { t: seconds }, timeout: 0 });
  const after = await unlessNotFound(inspectContainer(context, name));
  // One with `auto_remove` is gone once it has stopped.
  const now = after ? stateOf(after) : null;
  return { result: (now ?? 'stopped') === expected, state: { old, new: now } };
}

export const signal = (context: Context, name: string, which: string): Promise<unknown> =>
  post(context, path`/containers/${name}/kill`, { query: { signal: which } });

export const rename = (context: Context, id: string, name: string): Promise<unknown> =>
  post(context, path`/containers/${id}/rename`, { query: { name } });

export interface Creation {
  image: string;
  name?: string | undefined;
  settings: Settings;
  /** All of its networks, if given. */
  networks?: Endpoints | undefined;
  timeout: number;
}

export async function createContainer(context: Context, wanted: Creation): Promise<Container> {
  const { image, name, settings, networks, timeout } = wanted;
  const request = { query: { name }, body: creationBody(image, settings), timeout };
  const { Id, Warnings } = await post<{ Id: string; Warnings: string[] | null }>(
    context,
    '/containers/create',
    request,
  );
  for (const warning of Warnings ?? []) context.log.warning(`Docker: ${warning}`);
  try {
    const made = await inspectContainer(context, Id);
    if (!networks) return made;
    for (const network of Object.keys(made.NetworkSettings.Networks ?? {})) await disconnect(context, Id, network);
    for (const [network, endpoint] of networks) await connect(context, Id, network, endpoint);
    return made;
  } catch (error) {
    await remove(context, path`/containers/${Id}`, { v: true });
    throw error;
  }
}

export interface Removal {
  force?: boolean;
  volumes?: boolean;
  stop?: boolean;
  timeout?: number | undefined;
}

export async function removeContainer(context: Context, container: Container, how: Removal): Promise<string[]> {
  const { Id, Name, State, HostConfig } = container;
  if (State.Running && !how.force) {
    if (!how.stop) throw new ExecutionError(`Container '${Name.slice(1)}' is running: remove it with force=True`);
    await unlessNotFound(changeState(context, Id, 'stop', how.timeout));
    if (HostConfig.AutoRemove) {
      await unlessNotFound(post(context, path`/containers/${Id}/wait`, { query: { condition: 'removed' } }));
      return [Id];
    }
  }
  await remove(context, path`/containers/${Id}`, { force: how.force, v: how.volumes });
  return [Id];
}

export type Output = { stdout: string; stderr: string; both: string };

/** Without a terminal, each piece of output comes after eight bytes that give its stream and length. */
function splitOutput(data: Buffer, isTerminal: boolean): Output {
  if (isTerminal) return { stdout: data.toString(), stderr: '', both: data.toString() };
  const pieces: { isError: boolean; bytes: Buffer }[] = [];
  for (let at = 0; at + 8 <= data.length; at += 8 + data.readUInt32BE(at + 4)) {
    pieces.push({ isError: data[at] === 2, bytes: data.subarray(at + 8, at + 8 + data.readUInt32BE(at + 4)) });
  }
  const without = (left?: boolean): string =>
    Buffer.concat(pieces.filter(({ isError }) => isError !== left).map(({ bytes }) => bytes)).toString();
  return { stdout: without(true), stderr: without(false), both: without() };
}

export async function readLogs(
  context: Context,
  { Id, Config }: Container,
  options: Record<string, string | number | boolean | undefined> = {},
): Promise<string> {
  const query = { stdout: true, stderr: true, ...options };
  const data = await stream(context, 'GET', path`/containers/${Id}/logs`, { query }, buffer);
  return splitOutput(data, Config.Tty === true).both;
}

export async function waitFor(context: Context, id: string): Promise<number> {
  return (await post<{ StatusCode: number }>(context, path`/containers/${id}/wait`, { timeout: 0 })).StatusCode;
}

export interface RunOptions {
  bg: boolean;
  replace: boolean;
  force: boolean;
}

/** Creates and starts a container and, unless `bg` is set, waits for its end. */
export async function runContainer(context: Context, wanted: Creation, how: RunOptions): Promise<JsonObject> {
  const old = wanted.name && how.replace && (await findContainer(context, wanted.name));
  const Replaces = old ? await removeContainer(context, old, { force: how.force }) : undefined;
  // The daemon would remove it before its output is read.
  const removeAfter = !how.bg && wanted.settings.HostConfig.AutoRemove === true;
  const HostConfig = { ...wanted.settings.HostConfig, ...(removeAfter && { AutoRemove: false }) };
  const made = await createContainer(context, { ...wanted, settings: { ...wanted.settings, HostConfig } });
  const report = { Id: made.Id, Name: made.Name.slice(1), Replaces };
  const started = performance.now();
  try {
    await post(context, path`/containers/${made.Id}/start`, { timeout: wanted.timeout });
    if (how.bg) return { ...report, Comment: 'Container is running in the background' };
    const ExitCode = await waitFor(context, made.Id);
    const Time_Elapsed = (performance.now() - started) / 1000;
    return { ...report, ExitCode, Time_Elapsed, Logs: await readLogs(context, made) };
  } finally {
    if (removeAfter) await removeContainer(context, made, { force: true, volumes: true });
  }
}

export async function execute(context: Context, name: string, argv: string[]): Promise<Output & { retcode: number }> {
  const body = { Cmd: argv, AttachStdout: true, AttachStderr: true };
  const { Id } = await post<{ Id: string }>(context, path`/containers/${name}/exec`, { body });
  const data = await stream(context, 'POST', path`/exec/${Id}/start`, { body: {}, timeout: 0 }, buffer);
  const { ExitCode } = await get<{ ExitCode: number }>(context, path`/exec/${Id}/json`);
  return { ...splitOutput(data, false), retcode: ExitCode };
}
