import { nextJid, pause, Refusal } from '@brine/runtime';
import {
  carrying,
  hidesResult,
  type MasterActionHandlers,
  type MinionAnswer,
  type MinionJob,
  noteCall,
  type OnMaster,
} from '@brine/sdk';
import { Dict, equals, isDict, messageOf, type Value } from '@brine/value';
import type { SameCommit } from '../../cluster/claims.ts';
import type { Roster, TargetSpec } from '../../fleet/roster.ts';
import { awaitJob, ResultReader } from '../../jobs/gather.ts';
import type { Services } from '../../services.ts';
import type { Run } from './origin.ts';

/** Which minions a pillar target matches would tell a delegate or a peer what their pillar holds. */
export const resolveFor = (target: TargetSpec, { roster, limits }: Services): ReturnType<Roster['resolve']> =>
  roster.resolve(target, { byPillar: !limits });

/** Sends a job to the minions that its target resolved to. */
export async function submitJob(
  { call, graceSeconds, ...job }: MinionJob,
  matched: string[],
  { user, secrets }: Pick<Run, 'user' | 'secrets'>,
  { jobs, config }: Services,
  sameCommit?: SameCommit,
): Promise<string> {
  const calls = [carrying(call, secrets)];
  const submission = { ...job, calls, graceSeconds: graceSeconds ?? config.settings.timeout, watch: false };
  return (await jobs.submit(submission, matched, user, undefined, sameCommit)).jid;
}

/** Runs a job to its end. If the run is stopped, so is the job. */
export async function runJob(job: MinionJob, run: Run, services: Services): ReturnType<MasterActionHandlers['job']> {
  const { roster, jobs, history, log } = services;
  const { matched, unknown } = resolveFor(job, services);
  const value = 'Minion did not return. [No such key]';
  const keyless = unknown.map((id): MinionAnswer => ({ id, state: 'absent', value, retcode: 1 }));
  if (matched.length === 0) return { answers: keyless };
  const jid = await submitJob(job, matched, run, services);
  const reports = await awaitJob(jid, services, run.signal);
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

/** What templates and states may ask of the master. `recorded` says whether the runners they call are kept. */
export function actionsFor(run: Run, services: Services, recorded?: boolean): OnMaster {
  const handlers: MasterActionHandlers = {
    job: (job) => runJob(job, run, services),

    async run({ client, call, saltenv }) {
      const origin = { user: run.user, parent: run, whole: true, saltenv, recorded };
      return (await (await services.runs.start(client, call, origin)).ended).record;
    },

    async awaitEvents({ pattern, key, ids, seconds }) {
      const seen: Value[] = [];
      const done = new AbortController();
      let missing = ids;
      const end = services.events.subscribe(pattern, ({ data }) => {
        const inner = data.get('data') ?? null;
        const named = [data.get(key) ?? (isDict(inner) ? inner : new Dict()).get(key) ?? []].flat();
        const isNamed = (id: Value): boolean => named.some((one) => equals(one, id));
        seen.push(...missing.filter(isNamed));
        missing = missing.filter((id) => !isNamed(id));
        if (missing.length === 0) done.abort();
      });
      if (ids.length > 0) await pause(seconds * 1000, AbortSignal.any([done.signal, run.signal]));
      end();
      return seen;
    },
  };
  return ((name: keyof MasterActionHandlers, params: never) => {
    if (run.signal.aborted) throw new Refusal('killed', 'The run was stopped');
    return handlers[name](params);
  }) as OnMaster;
}

/** A fleet's pillars would fill the history, so the runners that they call stay out of it. */
export function actionsForPillar(id: string, signal: AbortSignal, services: Services): OnMaster {
  // An orchestration waits for its pillar, so the two must not wait for the same workers.
  const run = {
    jid: nextJid(),
    user: `${id}:pillar`,
    signal,
    secrets: services.roster.secretsOf([]),
    untrustedInput: true,
    depth: 1,
  };
  return actionsFor(run, services, false);
}
