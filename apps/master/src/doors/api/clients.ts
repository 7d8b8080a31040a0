import { isSet } from '@brine/command';
import { masterCall, submissionOf } from '@brine/command/lowstate';
import { askRunner, isAtRest } from '@brine/command/master';
import type { Credentials } from '@brine/protocol/admin';
import { isRefusal } from '@brine/runtime';
import { Dict, dict, str, type Value } from '@brine/value';
import type { Token } from './access.ts';
import type { Api } from './api.ts';
import { badRequest, type Exchange } from './http.ts';

/** Gives the items that one chunk adds to the answer's list. */
type Client = (chunk: Dict, token: Token, c: Exchange, api: Api) => Promise<Value[]>;

const local: Client = async (chunk, token, c, { config, access }) => {
  const client = str(chunk.get('client') ?? null);
  const submission = submissionOf(chunk, client, config.settings.timeout);
  const watch = access.watchJob(token);
  c.req.raw.signal.addEventListener('abort', () => watch.close());
  try {
    const { jid, targets, unknown } = await watch.submit({ ...submission, sudoUser: access.sudoUser });
    if (!submission.watch) return [dict({ jid, minions: targets })];
    // As in Salt, False stands for a minion that did not return.
    const results = new Dict(unknown.map((id) => [id, false]));
    for await (const batch of watch.news()) {
      for (const { report, value = false } of batch.filter(({ report }) => isAtRest(report))) {
        const { id, state, retcode, outputter } = report;
        const inFull = state === 'returned' && isSet(chunk, 'full_return');
        results.set(id, inFull ? dict({ ret: value, retcode, jid, out: outputter }) : value);
      }
    }
    const items = client === 'local_batch' ? Array.from(results, (entry) => new Dict([entry])) : [results];
    // A result does not say whether its minion was healthy afterwards.
    return submission.rollout && watch.rollout ? [...items, dict({ jid, rollout: watch.rollout })] : items;
  } catch (error) {
    if (isRefusal(error, 'no-match')) return client === 'local_batch' ? [] : [new Dict()];
    throw error;
  } finally {
    watch.close();
  }
};

const runner: Client = (chunk, token, c, { access }) =>
  access.use(c, token, async ({ master, session }) => {
    const call = masterCall(chunk);
    const { value, retcode } = await askRunner(master, call);
    if (!isSet(chunk, 'full_return')) return [value];
    return [dict({ fun: `runner.${call.fun}`, user: session.user, return: value, success: retcode === 0 })];
  });

const runnerAsync: Client = (chunk, token, c, { access }) =>
  access.use(c, token, async ({ master }) => {
    const { jid } = await master.ask('runner.start', { call: masterCall(chunk) });
    return [dict({ tag: `salt/run/${jid}`, jid })];
  });

const wheel: Client = (chunk, token, c, { access }) =>
  access.use(c, token, async ({ master, session }) => {
    const call = masterCall(chunk);
    const { jid, value } = await master.ask('wheel.run', { call });
    const tag = `salt/wheel/${jid}`;
    return [
      dict({ tag, data: { fun: `wheel.${call.fun}`, jid, user: session.user, tag, return: value, success: true } }),
    ];
  });

/** It is the runner `ssh.cmd`, whose rules apply. No field of the request reaches ssh's own command line. */
const ssh: Client = (chunk, token, c, { access, config }) =>
  access.use(c, token, async ({ master }) => {
    const { target, targetType, calls } = submissionOf(chunk, 'ssh', config.settings.timeout);
    const [call] = calls;
    if (!call || calls.length > 1) throw badRequest("'fun' must name one function");
    const raw_shell = isSet(chunk, 'raw_shell');
    if (raw_shell && !config.settings.netapi_allow_raw_shell)
      throw badRequest("'raw_shell' is not allowed. Set netapi_allow_raw_shell on the master.");
    const job = { tgt: target, tgt_type: targetType, fun: call.fun, arg: call.args, kwarg: call.kwargs };
    const chosen = { roster: chunk.get('roster'), roster_file: chunk.get('roster_file'), batch: chunk.get('batch') };
    const kwargs = dict({ ...job, ...chosen, raw_shell: raw_shell || undefined });
    return [(await askRunner(master, { fun: 'ssh.cmd', args: [], kwargs })).value];
  });

export const CLIENTS = new Map<Value, Client>([
  ...['local', 'local_async', 'local_batch', 'local_subset'].map((name): [string, Client] => [name, local]),
  ['runner', runner],
  ['runner_async', runnerAsync],
  ['ssh', ssh],
  ['wheel', wheel],
]);

export function checkClient(name: string, { config }: Api): void {
  if (!config.settings.netapi_enable_clients.includes(name))
    throw badRequest(`Client disabled: '${name}'. Add it to netapi_enable_clients on the master.`);
}

export async function runChunk(chunk: Dict, credentials: Credentials, c: Exchange, api: Api): Promise<Value[]> {
  const { access } = api;
  const name = str(chunk.get('client') ?? null);
  const client = CLIENTS.get(name);
  if (!client) throw badRequest(`Invalid client specified: '${name}'. Use one of: ${[...CLIENTS.keys()].join(', ')}`);
  checkClient(name, api);
  if ('token' in credentials) {
    await access.check(c, credentials);
    return client(chunk, credentials, c, api);
  }
  // A job may need several connections, and a password may be good only once.
  const { token } = await access.use(c, credentials, ({ auth }) => auth.ask('auth.mint', {}));
  // What cannot be revoked was told to nobody, and must not cost the client its results.
  const revoke = (): Promise<void> =>
    access.use(c, { token }, ({ auth }) => auth.ask('auth.revoke', {})).catch(() => {});
  return client(chunk, { token }, c, api).finally(revoke);
}
