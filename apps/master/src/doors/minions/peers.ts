import type { Records } from '@brine/cache';
import type { MasterConfig } from '@brine/config';
import type { Handlers, MasterApi, Params } from '@brine/protocol';
import { isRefusal, type Logger, pause, Refusal } from '@brine/runtime';
import { type MinionJob, peerUser } from '@brine/sdk';
import { Dict, dict, isDict, messageOf, str, type Value } from '@brine/value';
import type { JobClient } from '../../automation/runs/job-client.ts';
import { type Limits, NO_LIMITS } from '../../automation/runs/origin.ts';
import type { Runs } from '../../automation/runs/runs.ts';
import { CLAIM_SECONDS, claim } from '../../cluster/claims.ts';
import type { Roster } from '../../fleet/roster.ts';
import { ResultReader } from '../../jobs/gather.ts';
import type { History } from '../../jobs/history.ts';
import type { JobSpecs } from '../../jobs/specs.ts';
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
  specs: Pick<JobSpecs, 'find'>;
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

type Publishing = Omit<Params<MasterApi, 'peer.publish'>, 'seconds'> & Pick<MinionJob, 'returning'>;

/** What minions may have other minions, and the master, do. */
export class Peers {
  readonly #parts: PeerParts;

  constructor(parts: PeerParts) {
    this.#parts = parts;
  }

  handlersFor(id: string): Pick<Handlers<MasterApi>, 'peer.publish' | 'peer.runner'> {
    return {
      'peer.publish': async ({ seconds, ...request }) => {
        const job = await this.publish(id, request);
        if (!job) return { value: new Dict() };
        const late = AbortSignal.timeout(Math.ceil(Math.min(seconds, MAX_WAIT_SECONDS) * 1000));
        return { value: await this.#results(job.jid, late) };
      },
      'peer.runner': async (request) => ({ value: await this.run(id, request) }),
    };
  }

  /** Starts a job, unless its target matches nothing. */
  async publish(id: string, { nonce, ...job }: Publishing): Promise<{ jid: string; minions: string[] } | undefined> {
    const { config, records, roster, jobClient } = this.#parts;
    const { call } = job;
    const rules = rulesFor(config.settings.peer, id);
    if (rules.length === 0 || call.fun.startsWith('publish.')) throw this.#denial('peer', id, call.fun);
    const { matched } = roster.resolve(job, PEER_LIMITS.byPillar);
    try {
      checkJob({ name: id, rules }, [call], matched, roster);
    } catch (error) {
      throw isRefusal(error, 'denied') ? this.#denial('peer', id, `${call.fun} on these minions`) : error;
    }
    if (matched.length === 0) return undefined;
    const jid = await startOnce(records, `peer/${id}/${nonce}`, () =>
      jobClient.submit(job, matched, { user: peerUser(id), secrets: roster.secretsOf([id]) }),
    );
    return { jid, minions: matched };
  }

  /** The results that have arrived of a job that this minion published. */
  async resultsSoFar(id: string, jid: string): Promise<Dict> {
    const job = await this.#parts.specs.find(jid);
    if (job?.summary.user !== peerUser(id)) throw new Refusal('denied', `${id} did not publish that job`);
    return new Dict([...(await this.#results(jid, AbortSignal.abort()))].filter(([, result]) => isDict(result)));
  }

  checkRunner(id: string, fun: string): void {
    if (!rulesFor(this.#parts.config.settings.peer_run, id).some((rule) => matchesWhole(rule, fun)))
      throw this.#denial('peer_run', id, fun);
  }

  async run(id: string, { nonce, call }: Params<MasterApi, 'peer.runner'>): Promise<Value> {
    const { records, history, jobClient, runs } = this.#parts;
    this.checkRunner(id, call.fun);
    const origin = { user: peerUser(id), recorded: true, untrustedInput: true, limits: PEER_LIMITS };
    const start = async (): Promise<string> => (await runs.start('runner', call, origin)).jid;
    const jid = await startOnce(records, `peer/${id}/${nonce}`, start);
    const [answer] = await new ResultReader(history, MAX_ANSWER_BYTES).answers(jid, await jobClient.wait(jid));
    const record = answer?.value ?? null;
    if (!isDict(record)) throw new Refusal('failed', `The runner gave no result. ${str(record)}`);
    const value = record.get('return') ?? null;
    if (record.get('success') === false && typeof value === 'string') throw new Refusal('failed', value);
    return value;
  }

  /** For each target its result in a mapping, or the text that says why there is none. */
  async #results(jid: string, until: AbortSignal): Promise<Dict> {
    const { history, jobClient } = this.#parts;
    const answers = await new ResultReader(history, MAX_ANSWER_BYTES).answers(jid, await jobClient.wait(jid, until));
    return new Dict(
      answers.map(({ id, state, value, retcode, outputter }) => [
        id,
        state === 'returned' ? dict({ ret: value, out: outputter, retcode, success: retcode === 0 }) : value,
      ]),
    );
  }

  #denial(option: string, id: string, what: string): Refusal {
    const message = `The master's ${option} option does not let ${id} run ${what}`;
    this.#parts.log.warning(message);
    return new Refusal('denied', message);
  }
}
