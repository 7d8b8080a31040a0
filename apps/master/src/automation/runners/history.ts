import type { AppliedRevision, Call, Records } from '@brine/cache';
import { parseDuration } from '@brine/runtime';
import { ArgumentError, type Param, param } from '@brine/sdk';
import { type PlainRecord, str } from '@brine/value';
import type { Roster } from '../../fleet/roster.ts';
import type { History } from '../../jobs/history.ts';
import { kindOf } from '../../jobs/index/counts.ts';
import type { Match } from '../../jobs/index/search.ts';
import { defineRunner, type Runners } from './define.ts';

const MAX_LIMIT = 10_000;
const MAX_LENGTH = 4096;
const SHORT_ID = 12;
/** A jid's year has four digits. */
const END_OF_TIME = Date.UTC(9999, 0);

interface HistoryRunnerParts {
  records: Records;
  roster: Pick<Roster, 'secretsOf'>;
  history: Pick<History, 'statuses' | 'chunk' | 'secrets'>;
}

const time = (doc: string): Param<number | undefined> =>
  param
    .custom('time', doc, (value) => {
      const ago = /[dhms]$/.test(str(value)) ? parseDuration(str(value)) : undefined;
      const at = ago === undefined ? Date.parse(/^\d{4}-/.test(str(value)) ? str(value) : '') : Date.now() - ago * 1000;
      if (Number.isNaN(at)) throw new ArgumentError("must be a time such as '2026-01-31 14:00', or as long ago as 2h");
      return Math.min(Math.max(0, at), END_OF_TIME);
    })
    .optional();

/** The index has whole names, so a pattern would silently find nothing. */
const exact = (doc: string, allowed = /^[^*]+$/): Param<string | undefined> =>
  param
    .custom('text', doc, (value) => {
      if (str(value).length > MAX_LENGTH) throw new ArgumentError(`is longer than ${MAX_LENGTH} characters`);
      if (allowed.test(str(value))) return str(value);
      const why = str(value).includes('*') ? ': it takes no pattern' : '';
      throw new ArgumentError(`cannot be '${str(value)}'${why}. ${doc}`);
    })
    .optional();

export const SEARCH_PARAMS = {
  minion: exact("A minion's id."),
  user: exact('The user who asked for the job.'),
  function: exact('A function, or a whole module as `state.*`.', /^[^*]+(\.\*)?$/),
  state: param.text('The ID or SLS of a state that changed something or failed.').optional(),
  path: exact('The absolute path of a file that a state changed, or of a directory above it.', /^\/[^*]*$/),
  since: time('Only jobs from then on, or from as long ago as `2h`.'),
  until: time('Only jobs until then.'),
};

const isDryRun = (calls: Call[]): boolean =>
  calls.every(({ fun, kwargs }) => fun.startsWith('state.') && kwargs.get('test') === true);

const liesIn = (folder: string, path: string): boolean => `${path}/`.startsWith(folder.replace(/\/*$/, '/'));

function describeRevision({ files = [], unknown, roots, plan, pillar = [] }: AppliedRevision): string | undefined {
  const parts = [
    ...(plan ? [`plan:${plan}`] : []),
    ...files.map(({ environment, commit }) => `${environment}@${commit.slice(0, SHORT_ID)}`),
    ...(unknown ? [unknown] : []),
    ...(roots ? [`files:${roots.slice(0, SHORT_ID)}`] : []),
    ...pillar.map((commit) => `pillar@${commit.slice(0, SHORT_ID)}`),
  ];
  return parts.join(' ') || undefined;
}

export function historyRunners(parts: HistoryRunnerParts): Runners {
  async function describe(
    { jid, id, summary, status, actions }: Match,
    path: string | undefined,
  ): Promise<PlainRecord> {
    const returned = status.state === 'returned' ? status : undefined;
    const secrets = actions.length > 0 && parts.roster.secretsOf([id], await parts.history.secrets(jid, id));
    return {
      jid,
      time: new Date(summary.at).toISOString().replace(/\.\d+/, ''),
      minion: id,
      user: summary.user,
      function: summary.calls.map(({ fun }) => fun).join(),
      test: isDryRun(summary.calls) || undefined,
      outcome: returned ? kindOf(returned) : status.state,
      revision: returned?.revision && describeRevision(returned.revision),
      states: secrets
        ? actions.map(({ label, result, paths }) => ({
            state: secrets.mask(label),
            result,
            paths: paths
              .filter((one) => path === undefined || liesIn(path, one) || liesIn(one, path))
              .map((one) => secrets.mask(one)),
          }))
        : undefined,
    };
  }

  return {
    'history.search': defineRunner({
      doc: 'Who ran what on which minion, when, and from which revision, the latest first.',
      params: {
        ...SEARCH_PARAMS,
        limit: param.int('The most results to give.').default(50),
      },
      async run({ limit, ...query }, { limits }) {
        if (limit < 1 || limit > MAX_LIMIT) throw new ArgumentError(`The limit must be from 1 to ${MAX_LIMIT}`);
        const { search } = await import('../../jobs/index/search.ts');
        const found: PlainRecord[] = [];
        for await (const match of search(parts, query, (jid) => limits.seesJob(jid))) {
          if (found.push(await describe(match, query.path)) === limit) break;
        }
        return found;
      },
    }),
  };
}
