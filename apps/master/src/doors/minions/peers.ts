import type { Records } from '@brine/cache';
import type { MasterConfig } from '@brine/config';
import type { Handlers, MasterApi } from '@brine/protocol';
import { isRefusal, type Logger, pause, Refusal } from '@brine/runtime';
import { Dict, dict, isDict, messageOf, str } from '@brine/value';
import type { JobClient } from '../../automation/runs/job-client.ts';
import { type Limits, NO_LIMITS } from '../../automation/runs/origin.ts';
import type { Runs } from '../../automation/runs/runs.ts';
import { CLAIM_SECONDS, claim } from '../../cluster/claims.ts';
import type { Roster } from '../../fleet/roster.ts';
import { ResultReader } from '../../jobs/gather.ts';
import type { History } from '../../jobs/history.ts';
import { checkJob, matchesWhole, rulesFor } from '../auth/permissions.ts';

const MAX_ANSWER_BYTES = 32 * 2 ** 20;
const MAX_WAIT_SECONDS = 86_400;
/** Longer than it takes to start a job. */
const START_MS = 15_000;

/** `peer_run` names the runners that a minion may call, so only targets by pillar are left to refuse. */
const PEER_LIMITS: Limits = { ...NO_LIMITS, byPillar: 'none' };

interface PeerParts {
  config: MasterConfig;
  records: Records;
  roster: Pick<Roster, 'resolve' | 'secretsOf'>;
  history: Pick<History, 'chunk'>;
  jobClient: Pick<JobClient, 'submit' | 'wait'>;
  runs: Pick<Runs, 'start'>;
  log: Logger;
}

/** Gives the jid of the job that `start` makes. A request that is repeated, to any master, gets the first one's. */
async function startOnce(records: Records, key: string, start: () => Promise<string>): Promise<string> {
  const note = (outcome: { jid: string } | { failure: string }): Promise<boolean> =>
    records.store.commit([records.claims.put(key, outcome, CLAIM_SECONDS)]);
  if (await claim(records, key)) {
    const jid = await start().catch(async (error) => {
      await note({ failure: messageOf(error) });
      throw error;
    });
    await note({ jid });
    return jid;
  }
  for (const deadline = performance.now() + START_MS; performance.now() < deadline; await pause(100)) {
    const { jid, failure } = (await records.claims.get(key)) ?? {};
    if (jid) return jid;
    if (failure) throw new Refusal('failed', failure);
  }
  throw new Refusal(
    'in-doubt',
    'A master stopped while it was starting the job, which may have run. It is not run again.',
  );
}

/** What a minion may have other minions, and the master, do. */
export function peerRequests(
  id: string,
  { config, records, roster, history, jobClient, runs, log }: PeerParts,
): Pick<Handlers<MasterApi>, 'peer.publish' | 'peer.runner'> {
  const user = `${id}:peer`;
  const denial = (option: string, what: string): Refusal => {
    const message = `The master's ${option} option does not let ${id} run ${what}`;
    log.warning(message);
    return new Refusal('denied', message);
  };
  return {
    async 'peer.publish'({ nonce, call, seconds, ...target }) {
      const rules = rulesFor(config.settings.peer, id);
      if (rules.length === 0 || call.fun.startsWith('publish.')) throw denial('peer', call.fun);
      const { matched } = roster.resolve(target, PEER_LIMITS.byPillar);
      try {
        checkJob({ name: id, rules }, [call], matched, roster);
      } catch (error) {
        throw isRefusal(error, 'denied') ? denial('peer', `${call.fun} on these minions`) : error;
      }
      if (matched.length === 0) return { value: new Dict() };
      const jid = await startOnce(records, `peer/${id}/${nonce}`, () =>
        jobClient.submit({ ...target, call }, matched, { user, secrets: roster.secretsOf([id]) }),
      );
      const late = AbortSignal.timeout(Math.ceil(Math.min(seconds, MAX_WAIT_SECONDS) * 1000));
      const answers = await new ResultReader(history, MAX_ANSWER_BYTES).answers(jid, await jobClient.wait(jid, late));
      return {
        value: new Dict(
          answers.map(({ id: peer, state, value, retcode, outputter }) => [
            peer,
            state === 'returned' ? dict({ ret: value, out: outputter, retcode, success: retcode === 0 }) : value,
          ]),
        ),
      };
    },

    async 'peer.runner'({ nonce, call }) {
      if (!rulesFor(config.settings.peer_run, id).some((rule) => matchesWhole(rule, call.fun)))
        throw denial('peer_run', call.fun);
      const start = async (): Promise<string> =>
        (await runs.start('runner', call, { user, recorded: true, untrustedInput: true, limits: PEER_LIMITS })).jid;
      const jid = await startOnce(records, `peer/${id}/${nonce}`, start);
      const [answer] = await new ResultReader(history, MAX_ANSWER_BYTES).answers(jid, await jobClient.wait(jid));
      const record = answer?.value ?? null;
      if (!isDict(record)) throw new Refusal('failed', `The runner gave no result. ${str(record)}`);
      const value = record.get('return') ?? null;
      if (record.get('success') === false && typeof value === 'string') throw new Refusal('failed', value);
      return { value };
    },
  };
}
