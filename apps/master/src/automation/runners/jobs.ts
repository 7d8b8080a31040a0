import type { JobSummary, Records, TargetStatus } from '@brine/cache';
import { Refusal } from '@brine/runtime';
import { type Args, ArgumentError, param, saltForm } from '@brine/sdk';
import { Dict, dict, type PlainRecord, str, type Value } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';
import { SHORT_MONTHS } from '@brine/value/strftime';
import type { Roster } from '../../fleet/roster.ts';
import { type History, isResultStatus } from '../../jobs/history.ts';
import { noSuchJob } from '../../jobs/specs.ts';
import { defineRunner, type RunnerContext, type Runners, StoredResult } from './define.ts';

const jid = param.text('The job id.');
const time = (doc: string): ReturnType<typeof param.number> =>
  param.custom('date and time', doc, (value) => {
    const parsed = Date.parse(str(value));
    if (Number.isNaN(parsed)) throw new ArgumentError("must be a time such as '2026-01-31 14:00'");
    return parsed;
  });
const shared = {
  ext_source: param.unsupported('jobs are kept in the store only'),
  outputter: param.ignored('Use --out.'),
};
const filters = {
  search_metadata: param.unsupported('jobs carry no metadata'),
  search_function: param.commaList('Globs for the function.').optional(),
  search_target: param.commaList('Globs for the target.').optional(),
  start_time: time('Only jobs from then on.').optional(),
  end_time: time('Only jobs until then.').optional(),
  display_progress: param.ignored('There is nothing to wait for.'),
};

function describe(id: string, { calls, target, targetType, user }: JobSummary): PlainRecord {
  const { fun, arg } = saltForm(calls);
  const [, year, month, day, hour, minute, second, micro] = /(.{4})(..)(..)(..)(..)(..)(.{6})/.exec(id) ?? [];
  const StartTime = `${year}, ${SHORT_MONTHS[Number(month) - 1]} ${day} ${hour}:${minute}:${second}.${micro}`;
  return { Function: fun, Arguments: arg, Target: target, 'Target-type': targetType, User: user, StartTime };
}

function describeStatus(status: TargetStatus): Dict {
  const iso = (at: number | undefined): string | undefined =>
    at === undefined ? undefined : new Date(at).toISOString();
  if (status.state === 'returned')
    return dict({
      state: status.state,
      retcode: status.retcode,
      at: iso(status.at),
      revision: status.revision && { ...status.revision },
    });
  if (isResultStatus(status)) return dict({ state: status.state, detail: status.detail, at: iso(status.at) });
  const { state, detail, lastSeen, heldUntil, inDoubt } = status;
  return dict({ state, detail, last_seen: iso(lastSeen), held_until: iso(heldUntil), in_doubt: inDoubt });
}

interface JobRunnerParts {
  records: Records;
  roster: Pick<Roster, 'get'>;
  history: Pick<History, 'read'>;
}

export function jobRunners({ records, roster, history }: JobRunnerParts): Runners {
  async function targetsOf(id: string, context: RunnerContext): Promise<Map<string, TargetStatus>> {
    const { targets } = await history.read(id);
    if (await context.limits.seesJob(id)) return targets;
    throw new Refusal('denied', `Job ${id} is hidden, because your rules would not let you run it`);
  }

  async function summaryOf(id: string): Promise<JobSummary> {
    const summary = await records.jobs.get(id);
    if (!summary) throw noSuchJob(id);
    return summary;
  }

  async function search(
    wanted: Partial<Args<typeof filters>>,
    context: RunnerContext,
  ): Promise<[string, JobSummary][]> {
    const fits = (globs: string[] | undefined, texts: Value[]): boolean =>
      !globs || texts.some((text) => globs.some((glob) => matchesGlob(str(text), glob)));
    const found: [string, JobSummary][] = [];
    for await (const { key, value } of records.jobs.rows()) {
      const inTime = value.at >= (wanted.start_time ?? 0) && value.at <= (wanted.end_time ?? value.at);
      const functions = value.calls.map(({ fun }) => fun);
      if (inTime && fits(wanted.search_function, functions) && fits(wanted.search_target, [value.target].flat())) {
        if (await context.limits.seesJob(key)) found.push([key, value]);
      }
    }
    return found;
  }

  async function withResults(id: string, context: RunnerContext): Promise<PlainRecord> {
    const targets = await targetsOf(id, context);
    const Result = new Dict();
    for (const [minion, status] of targets) {
      if (status.state !== 'returned') continue;
      const { chunks, retcode, outputter, revision } = status;
      const result = new StoredResult({ jid: id, id: minion, chunks });
      Result.set(
        minion,
        dict({
          return: result,
          retcode,
          success: retcode === 0,
          out: outputter,
          revision: revision && { ...revision },
        }),
      );
    }
    return { ...describe(id, await summaryOf(id)), Minions: [...targets.keys()], Result };
  }

  async function mapOpenJobs(
    context: RunnerContext,
    show: (targets: [string, TargetStatus][]) => PlainRecord | undefined,
  ): Promise<Dict> {
    const found = new Dict();
    for await (const { key } of records.openJobs.rows()) {
      if (!(await context.limits.seesJob(key))) continue;
      const shown = show([...(await history.read(key)).targets]);
      if (shown) found.set(key, dict({ ...describe(key, await summaryOf(key)), ...shown }));
    }
    return found;
  }

  return {
    'jobs.status': defineRunner({
      doc: 'The state of each target of a job: queued, delivered, running, returned, offline, lost or expired.',
      params: { jid },
      run: async (args, context) =>
        new Dict(Array.from(await targetsOf(args.jid, context), ([id, status]) => [id, describeStatus(status)])),
    }),

    'jobs.lookup_jid': defineRunner({
      doc: 'The results of a job, by minion.',
      params: {
        jid,
        ext_source: shared.ext_source,
        returned: param.flag('Show the minions that returned.').default(true),
        missing: param.flag('Show the others too, each with its state.').default(false),
        display_progress: filters.display_progress,
      },
      async run(args, context) {
        const results = new Dict();
        for (const [id, status] of await targetsOf(args.jid, context)) {
          if (status.state !== 'returned') {
            if (args.missing) results.set(id, `Minion did not return. [${status.state}]`);
          } else if (args.returned) {
            results.set(id, new StoredResult({ jid: args.jid, id, chunks: status.chunks }));
            context.reply.outputter ??= status.outputter;
          }
        }
        return results;
      },
    }),

    'jobs.list_job': defineRunner({
      doc: 'A job with its results.',
      params: { jid, ext_source: shared.ext_source, display_progress: filters.display_progress },
      run: async (args, context) => ({ jid: args.jid, ...(await withResults(args.jid, context)) }),
    }),

    'jobs.print_job': defineRunner({
      doc: 'A job with its results, under its id.',
      params: { jid, ext_source: shared.ext_source },
      run: async (args, context) => new Dict([[args.jid, dict(await withResults(args.jid, context))]]),
    }),

    'jobs.list_jobs': defineRunner({
      doc: 'The jobs in the history, without their results and with secrets masked.',
      params: { ...shared, ...filters },
      run: async (args, context) =>
        new Dict((await search(args, context)).map(([id, summary]) => [id, dict(describe(id, summary))])),
    }),

    'jobs.list_jobs_filter': defineRunner({
      doc: 'The latest jobs.',
      params: {
        count: param.int('How many.'),
        filter_find_job: param.ignored('Brine sends no find_job jobs.'),
        ...shared,
        display_progress: filters.display_progress,
      },
      async run({ count }, context) {
        const all = await search({}, context);
        return all
          .slice(Math.max(0, all.length - count))
          .map(([id, summary]) => ({ JID: id, ...describe(id, summary) }));
      },
    }),

    'jobs.last_run': defineRunner({
      doc: 'The latest job that fits, with its results.',
      params: {
        ...shared,
        metadata: filters.search_metadata,
        function: filters.search_function,
        target: filters.search_target,
        display_progress: filters.display_progress,
      },
      async run(args, context) {
        const [id] =
          (await search({ search_function: args.function, search_target: args.target }, context)).at(-1) ?? [];
        return id === undefined ? false : new Dict([[id, dict(await withResults(id, context))]]);
      },
    }),

    'jobs.exit_success': defineRunner({
      doc: 'Whether each target of a job returned without a failure.',
      params: { jid, ext_source: shared.ext_source },
      async run(args, context) {
        const targets = await targetsOf(args.jid, context);
        return new Dict(
          Array.from(targets, ([id, status]) => [id, status.state === 'returned' && status.retcode === 0]),
        );
      },
    }),

    'jobs.active': defineRunner({
      doc: 'The jobs that are running on some minion.',
      params: { display_progress: filters.display_progress },
      run: (_, context) =>
        mapOpenJobs(context, (targets) => {
          const running = targets.filter(([, { state }]) => state === 'delivered' || state === 'running');
          const pidOf = (id: string): Value => roster.get(id)?.compact.grains?.get('pid') ?? null;
          const Returned = targets.filter(([, { state }]) => state === 'returned').map(([id]) => id);
          return running.length > 0
            ? { Running: running.map(([id]) => new Dict([[id, pidOf(id)]])), Returned }
            : undefined;
        }),
    }),

    'jobs.open': defineRunner({
      doc: 'The jobs that are running, queued, or waiting to hear from a minion, with the number of targets in each state.',
      params: {},
      run: (_, context) =>
        mapOpenJobs(context, (targets) => {
          const States = new Dict();
          for (const [, { state }] of targets) States.set(state, Number(States.get(state) ?? 0) + 1);
          return { States };
        }),
    }),
  };
}
