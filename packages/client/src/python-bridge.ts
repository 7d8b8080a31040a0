// The program that the Python package starts. The other side is python/salt/_bridge.py.
// It reads one request a line, and answers each with any number of items and then an end or an error.

import { Console } from 'node:console';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { createInterface } from 'node:readline';
import { complain, Printer } from '@brine/command';
import { masterCall, submissionOf } from '@brine/command/lowstate';
import {
  ConfigError,
  type ConfigRequest,
  loadMasterConfig,
  loadMinionConfig,
  type MasterConfig,
  resolveConfigDir,
} from '@brine/config';
import { decode, encode } from '@brine/extensions/python-codec';
import type { Call } from '@brine/protocol';
import { type Credentials, LocalSocketError } from '@brine/protocol/admin';
import { ClosedError, describeFault, errorCode, Refusal } from '@brine/runtime';
import { Dict, equals, type Plain, str, toValue, type Value } from '@brine/value';
import { parseArgument } from '@brine/value/arguments';
import type { OpenCaller } from './caller.ts';
import { type Outcome, Session } from './session.ts';

type Role = 'master' | 'minion';
type Handler = (opts: Dict, request: Dict) => AsyncGenerator<Plain>;

const LOADERS = { master: loadMasterConfig, minion: loadMinionConfig };
const textIn = (fields: Dict, name: string): string => str(fields.get(name) ?? '');

function configDirOf(role: Role, opts: Dict): string {
  const file = textIn(opts, 'conf_file');
  if (file && basename(file) !== role && existsSync(file))
    throw new ConfigError(`Brine reads a file that is named '${role}', in any folder, and not ${file}`);
  return resolveConfigDir(file ? dirname(file) : undefined);
}

/** What a script has changed in the options that it read wins over the files. */
async function requestFor(role: Role, opts: Dict): Promise<ConfigRequest> {
  const configDir = configDirOf(role, opts);
  const given = [...opts].filter(([name]) => name !== 'conf_file' && !str(name).startsWith('__'));
  if (given.length === 0) return { configDir };
  const { opts: read } = await LOADERS[role]({ configDir });
  return { configDir, overrides: new Dict(given.filter(([name, value]) => !equals(value, read.get(name) ?? null))) };
}

function credentialsIn(request: Dict): Credentials | undefined {
  if (request.get('token')) return { token: textIn(request, 'token') };
  const [eauth = '', username = '', password = ''] = ['eauth', 'username', 'password'].map((name) =>
    textIn(request, name),
  );
  return eauth ? { eauth, username, password } : undefined;
}

function onMaster(work: (session: Session, request: Dict, config: MasterConfig) => AsyncGenerator<Plain>): Handler {
  return async function* (opts, request) {
    const config = await loadMasterConfig(await requestFor('master', opts));
    yield* work(new Session(config, credentialsIn(request)), request, config);
  };
}

const inSaltForm = (batch: Outcome[]): Plain =>
  batch.map(({ id, state, value, retcode, outputter }) =>
    state === 'returned' ? [id, { ret: value, retcode, out: outputter }] : [id, null],
  );

/** Salt's clients read a runner's text arguments as the command line does. */
function parsedCall(request: Dict): Call {
  const call = masterCall(request);
  return { ...call, args: call.args.map((arg) => (typeof arg === 'string' ? parseArgument(arg) : arg)) };
}

let caller: { opts: Dict; open: OpenCaller } | undefined;

const HANDLERS: Record<string, Handler> = {
  async *config(opts, request) {
    const role = textIn(request, 'role') as Role;
    yield (await LOADERS[role]({ configDir: configDirOf(role, opts) })).opts;
  },
  job: onMaster(async function* (session, request, { settings }) {
    const submission = submissionOf(request, textIn(request, 'client'), settings.timeout);
    const { jid, targets, unknown, outcomes } = await session.submit(submission);
    yield { jid, minions: targets, missing: unknown };
    if (submission.watch) for await (const batch of outcomes()) yield inSaltForm(batch);
  }),
  follow: onMaster(async function* (session, request) {
    for await (const batch of session.follow(textIn(request, 'jid'))) yield inSaltForm(batch);
  }),
  runner: onMaster(async function* (session, request) {
    const { value, retcode, outputter } = await session.runner(parsedCall(request));
    yield { value, retcode, outputter };
  }),
  runner_async: onMaster(async function* (session, request) {
    yield await session.startRunner(parsedCall(request));
  }),
  wheel: onMaster(async function* (session, request) {
    yield { ...(await session.wheel(parsedCall(request))), retcode: 0 };
  }),
  format: onMaster(async function* (_, request, config) {
    const outputter = textIn(request, 'outputter') || undefined;
    yield [...(await new Printer({}, config).format(request.get('value') ?? null, outputter))].join('');
  }),
  events: onMaster(async function* (session) {
    const events = await session.events('*', (count) => complain(`${count} events were not read in time, and skipped`));
    yield 'listening';
    for await (const { tag, data } of events) yield { tag, data };
  }),
  async *call(opts, request) {
    if (!caller || !equals(caller.opts, opts)) {
      caller?.open.close();
      caller = undefined;
      caller = { opts, open: await (await import('./caller.ts')).openCaller(await requestFor('minion', opts)) };
    }
    const [args, kwargs] = [request.get('arg') as Value[], request.get('kwarg') as Dict];
    yield await caller.open.call({ fun: textIn(request, 'fun'), args, kwargs });
  },
};

function codeOf(error: unknown): string {
  if (error instanceof Refusal) return error.code;
  if (error instanceof ConfigError) return 'config';
  if (error instanceof LocalSocketError && errorCode(error.cause) === 'EACCES') return 'denied';
  return error instanceof LocalSocketError || error instanceof ClosedError ? 'unreachable' : 'fault';
}

async function send(...message: Plain[]): Promise<void> {
  if (!process.stdout.write(`${JSON.stringify(encode(toValue(message)))}\n`)) await once(process.stdout, 'drain');
}

async function answer(line: string): Promise<void> {
  try {
    const [method, opts, request] = decode(JSON.parse(line)) as [string, Dict, Dict];
    for await (const item of HANDLERS[method]?.(opts, request) ?? []) await send('item', item);
    await send('end');
  } catch (error) {
    await send('error', codeOf(error), describeFault(error));
  }
}

/** Python sends a request only after the last one's end. It hangs up to give one up. */
export async function servePython(): Promise<number> {
  // What a tree's own module prints is no part of an answer.
  globalThis.console = new Console(process.stderr);
  const lines = createInterface({ input: process.stdin }).on('line', answer);
  await Promise.race([once(lines, 'close'), once(process, 'SIGTERM')]);
  caller?.open.forward('SIGTERM');
  // Not through a flush, as nobody may be reading any more.
  return process.exit(0);
}
