import type { ReturnTask } from '@brine/execution/tasks/returner';
import type { JobOrder } from '@brine/protocol';
import { maskCall, maskResult } from '@brine/sdk';
import { Dict, dict, messageOf, type Value } from '@brine/value';
import { unpack } from '@brine/value/codec';
import type { Minion } from '../minion.ts';
import type { Upstream } from '../upstream.ts';
import type { PackedResult } from './upload.ts';

const NO_PILLAR = '<not shown: the pillar is not available, so secrets cannot be masked>';

/** Hands the masked view of a result to each returner that the order names. Never rejects: a failure is logged. */
export async function sendToReturners(
  minion: Pick<Minion, 'config' | 'log' | 'currentPillar' | 'secrets' | 'snapshot'>,
  upstream: Upstream,
  { jid, calls, returning }: Pick<JobOrder, 'jid' | 'calls' | 'returning'>,
  { bytes, retcode, knownSecrets = [] }: PackedResult,
  send: (task: ReturnTask) => Promise<unknown>,
): Promise<void> {
  const { names = [], config, kwargs, extra } = returning ?? {};
  const pillar = await minion.currentPillar(upstream).catch(() => undefined);
  const secrets = minion.secrets();
  secrets.add(knownSecrets);
  const masked = calls.map((call) => maskCall(call, secrets));
  const fun_args = masked.flatMap((call): Value[] => (call.kwargs.size > 0 ? [...call.args, call.kwargs] : call.args));
  const result = new Dict([
    ...(secrets.maskValue(extra ?? new Dict()) as Dict),
    ...dict({
      id: minion.config.settings.id,
      jid,
      fun: calls.map((call) => call.fun).join(','),
      fun_args: pillar ? fun_args : [],
      return: pillar ? maskResult(calls, unpack(bytes) as Value, secrets) : NO_PILLAR,
      retcode,
      success: retcode === 0,
    }),
  ]);
  const task = { ...minion.snapshot(upstream), pillar: { data: pillar?.data ?? new Dict(), secrets: secrets.list() } };
  await Promise.all(
    Array.from(new Set(names), (name) =>
      send({ kind: 'returner', ...task, delivery: { name, config, kwargs, result } }).catch((error) => {
        minion.log.error(`The returner ${name} did not get the result of job ${jid}: ${messageOf(error)}`);
      }),
    ),
  );
}
