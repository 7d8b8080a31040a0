import type { Handlers, MasterApi } from '@brine/protocol';
import { isRefusal, pause, Refusal } from '@brine/runtime';
import { Dict, dict, isDict, messageOf, str, type Value } from '@brine/value';
import { submitJob } from '../../automation/runs/actions.ts';
import { CLAIM_SECONDS, claim } from '../../cluster/claims.ts';
import { awaitJob, ResultReader } from '../../jobs/gather.ts';
import type { Services } from '../../services.ts';
import { checkJob, matchesWhole } from '../auth/permissions.ts';

const MAX_ANSWER_BYTES = 32 * 2 ** 20;
const MAX_WAIT_SECONDS = 86_400;
/** Longer than it takes to start a job. */
const START_MS = 15_000;

/** The rules of every entry whose pattern fits the id. */
const rulesFor = (option: Dict, id: string): Value[] =>
  [...option].flatMap(([pattern, rules]) => (matchesWhole(pattern, id) ? rules : []));

/** Gives the jid of the job that `start` makes. A request that is repeated, to any master, gets the first one's. */
async function startOnce({ records }: Services, key: string, start: () => Promise<string>): Promise<string> {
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
  services: Services,
): Pick<Handlers<MasterApi>, 'peer.publish' | 'peer.runner'> {
  const { config, roster, history, runs, log } = services;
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
      const { matched } = roster.resolve(target, { byPillar: false });
      try {
        checkJob({ name: id, rules }, [call], matched, roster);
      } catch (error) {
        throw isRefusal(error, 'denied') ? denial('peer', `${call.fun} on these minions`) : error;
      }
      if (matched.length === 0) return { value: new Dict() };
      const jid = await startOnce(services, `peer/${id}/${nonce}`, () =>
        submitJob({ ...target, call }, matched, { user, secrets: roster.secretsOf([id]) }, services),
      );
      const late = AbortSignal.timeout(Math.ceil(Math.min(seconds, MAX_WAIT_SECONDS) * 1000));
      const answers = await new ResultReader(history, MAX_ANSWER_BYTES).answers(
        jid,
        await awaitJob(jid, services, late),
      );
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
        (await runs.start('runner', call, { user, recorded: true, untrustedInput: true, limits: {} })).jid;
      const jid = await startOnce(services, `peer/${id}/${nonce}`, start);
      const [answer] = await new ResultReader(history, MAX_ANSWER_BYTES).answers(jid, await awaitJob(jid, services));
      const record = answer?.value ?? null;
      if (!isDict(record)) throw new Refusal('failed', `The runner gave no result. ${str(record)}`);
      const value = record.get('return') ?? null;
      if (record.get('success') === false && typeof value === 'string') throw new Refusal('failed', value);
      return { value };
    },
  };
}
