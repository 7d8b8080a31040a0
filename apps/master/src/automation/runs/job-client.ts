import type { MasterSettings } from '@brine/config';
import type { StatusReport } from '@brine/protocol/admin';
import type { Logger } from '@brine/runtime';
import {
  carrying,
  hidesResult,
  type MasterActionHandlers,
  type MinionAnswer,
  type MinionJob,
  noteCall,
} from '@brine/sdk';
import { messageOf } from '@brine/value';
import type { SameCommit } from '../../cluster/claims.ts';
import type { Roster } from '../../fleet/roster.ts';
import { awaitJob, ResultReader } from '../../jobs/gather.ts';
import type { History } from '../../jobs/history.ts';
import type { Jobs } from '../../jobs/jobs.ts';
import type { JobWatchers } from '../../jobs/watchers.ts';
import type { Limits, Run } from './origin.ts';

interface JobClientParts {
  settings: Pick<MasterSettings, 'timeout'>;
  roster: Pick<Roster, 'resolve' | 'secretsOf' | 'traitsOn'>;
  jobs: Pick<Jobs, 'submit' | 'kill'>;
  history: Pick<History, 'read' | 'chunk' | 'secrets'>;
  watchers: Pick<JobWatchers, 'watch'>;
  log: Logger;
}

/** How runners, reactions and peers run jobs on minions. */
export class JobClient {
  readonly #parts: JobClientParts;

  constructor(parts: JobClientParts) {
    this.#parts = parts;
  }

  /** Sends a job to the minions that its target resolved to, and gives its jid. */
  async submit(
    { call, graceSeconds, ...job }: MinionJob,
    matched: string[],
    { user, secrets }: Pick<Run, 'user' | 'secrets'>,
    sameCommit?: SameCommit,
  ): Promise<string> {
    const { jobs, settings } = this.#parts;
    const calls = [carrying(call, secrets)];
    const submission = { ...job, calls, graceSeconds: graceSeconds ?? settings.timeout, watch: false };
    return (await jobs.submit(submission, matched, user, undefined, sameCommit)).jid;
  }

  /** Where each target stands, once all have ended or `signal` aborts. */
  wait(jid: string, signal?: AbortSignal): Promise<StatusReport[]> {
    return awaitJob(jid, this.#parts, signal);
  }

  /** Runs a job to its end. If the run is stopped, so is the job. */
  async run(job: MinionJob, run: Run, limits: Limits): ReturnType<MasterActionHandlers['job']> {
    const { roster, jobs, history, log } = this.#parts;
    const { matched, unknown } = roster.resolve(job, limits.byPillar);
    const value = 'Minion did not return. [No such key]';
    const keyless = unknown.map((id): MinionAnswer => ({ id, state: 'absent', value, retcode: 1 }));
    if (matched.length === 0) return { answers: keyless };
    const jid = await this.submit(job, matched, run);
    const reports = await this.wait(jid, run.signal);
    if (run.signal.aborted) {
      await jobs.kill(jid).catch((error) => log.error(`Job ${jid} could not be killed: ${messageOf(error)}`));
      throw run.signal.reason;
    }
    const answers = await new ResultReader(history).answers(jid, reports);
    run.secrets.add(roster.secretsOf(matched).list());
    for (const { id, state } of answers) if (state === 'returned') run.secrets.add(await history.secrets(jid, id));
    const declared = roster.traitsOn(matched);
    noteCall(job.call, run.secrets, declared);
    if (hidesResult(declared(job.call.fun))) run.secrets.add(answers.map((answer) => answer.value));
    return { jid, answers: [...answers, ...keyless] };
  }
}
