import { programOf } from '@brine/command/programs';
import type { MinionRow, Verdict, Views } from '@brine/protocol/views';
import { Refusal, runProcess, Slots } from '@brine/runtime';
import { Dict, isNumber, str, toNumber, traverse, type Value } from '@brine/value';
import { latestHighstates } from '../../automation/drift/report.ts';
import { isResultStatus } from '../../jobs/history.ts';
import { summarise } from '../../jobs/index/highstates.ts';
import { readResult } from '../../jobs/index/terms.ts';
import { fieldsOf, shortened, textOf } from './fields.ts';
import { memory } from './memory.ts';
import { membersOf, type Query } from './query.ts';
import type { Viewer } from './viewer.ts';

const STATUSES = ['online', 'offline', 'failed', 'drifted', 'unchecked', 'clean'] as const;
const USUAL_COLUMNS = 'os,osrelease';
const MAX_COLUMNS = 12;
const WHY_MS = 60_000;

type Standing = Pick<MinionRow, 'verdict' | 'highstate'>;
type Counts = ReturnType<typeof summarise>['summary']['counts'];

/** Of the results that the index does not have yet, so that each is read once. */
const counted = memory<Promise<Counts>>(20_000);
const explaining = new Slots(2);
const naturally = new Intl.Collator('en', { numeric: true }).compare;

async function standingsOf(ids: string[], viewer: Viewer): Promise<Map<string, Standing>> {
  const { history } = viewer.context;
  const standings = new Map<string, Standing>();
  for (const [id, { jid, status, counts: indexed }] of await latestHighstates(ids, viewer.onMinions)) {
    if (!isResultStatus(status)) continue;
    const read = async (): Promise<Counts> =>
      status.state === 'returned'
        ? summarise(jid, status, await readResult(history, jid, id, status)).summary.counts
        : undefined;
    const counts = indexed ?? (await counted(`${jid}/${id}/${status.at}`, read));
    const { failed = 0, pending = 0, changed = 0 } = counts ?? {};
    const hasFailed = status.state !== 'returned' || status.retcode !== 0 || failed > 0;
    const verdict: Verdict = hasFailed ? 'failed' : !counts ? 'unchecked' : pending > 0 ? 'drifted' : 'clean';
    standings.set(id, { verdict, highstate: { jid, at: status.at, failed, pending, changed } });
  }
  return standings;
}

export async function minionRows(ids: string[], viewer: Viewer): Promise<MinionRow[]> {
  const { links } = viewer.context;
  const standings = await standingsOf(ids, viewer);
  return ids.map((id) => {
    const online = links.isPresent(id);
    return {
      id,
      online,
      lastSeen: online ? undefined : links.lastSeen(id),
      verdict: 'unchecked',
      ...standings.get(id),
    };
  });
}

const matching = (query: Query, viewer: Viewer): string[] =>
  viewer.matching(query.text('tgt') ?? '*', query.text('tgt_type') ?? 'compound');

export async function minions(query: Query, viewer: Viewer): Promise<Views['minions']> {
  const { roster } = viewer.context;
  const columns = [...new Set((query.text('columns') ?? USUAL_COLUMNS).split(','))].filter(Boolean);
  if (columns.length > MAX_COLUMNS) throw new Refusal('bad-request', `There may be ${MAX_COLUMNS} columns of grains`);
  const readsGrains = viewer.reader('grains');
  const grainOf = (id: string, name: string): Value | undefined =>
    readsGrains(id) ? traverse(roster.get(id)?.grains ?? null, name) : undefined;
  const cell = (value: Value | undefined): string => (value === undefined ? '' : shortened(textOf(value, ', '), 200));

  const isWanted = query.search();
  const status = query.choice('status', STATUSES);
  const ids = viewer
    .visible(matching(query, viewer))
    .filter((id) => isWanted(id) || columns.some((name) => isWanted(cell(grainOf(id, name)))));
  const rows = (await minionRows(ids, viewer)).filter(
    ({ online, verdict }) => !status || status === verdict || status === (online ? 'online' : 'offline'),
  );

  const sort = query.text('sort') ?? 'id';
  function keyOf({ id, online, lastSeen, verdict, highstate }: MinionRow): string | number {
    if (sort === 'id') return id;
    if (sort === 'presence') return online ? Number.MAX_SAFE_INTEGER : (lastSeen ?? 0);
    if (sort === 'verdict') return STATUSES.indexOf(verdict);
    if (sort === 'checked') return highstate?.at ?? 0;
    if (!sort.startsWith('grain:'))
      throw new Refusal('bad-request', "'sort' must be id, presence, verdict, checked or grain:NAME");
    const value = grainOf(id, sort.slice('grain:'.length));
    return value !== undefined && isNumber(value) ? toNumber(value) : cell(value);
  }
  const sign = query.choice('order', ['asc', 'desc']) === 'desc' ? -1 : 1;
  const sorted = rows
    .map((row) => ({ row, key: keyOf(row) }))
    .sort(({ key: a }, { key: b }) =>
      typeof a === 'number' && typeof b === 'number' ? sign * (a - b) : sign * naturally(String(a), String(b)),
    );

  const names = new Set<string>();
  const page = query.page(sorted, 50, ({ row }): MinionRow => {
    if (!readsGrains(row.id)) return row;
    const secrets = roster.secretsOf([row.id]);
    const grains = secrets.maskValue(roster.get(row.id)?.grains ?? new Dict()) as Dict;
    for (const name of grains.keys()) if (names.size < 1000) names.add(shortened(str(name), 200));
    return { ...row, grains: columns.map((name) => cell(traverse(grains, name))) };
  });
  const all = query.choice('ids', ['all']) && sorted.map(({ row }) => row.id);
  return { ...page, columns, grainNames: [...names].sort(), ids: all };
}

export function targets(query: Query, viewer: Viewer): Views['targets'] {
  const all = matching(query, viewer);
  const ids = viewer.visible(all);
  const online = ids.filter((id) => viewer.context.links.isPresent(id)).length;
  // A job's refusal tells as much, but only to a user who has a rule for some minion.
  const isBeyondRules = ids.length < all.length && viewer.visible(viewer.context.roster.ids()).length > 0;
  return { ...membersOf(ids), online, isBeyondRules };
}

export async function minion(query: Query, viewer: Viewer): Promise<Views['minion']> {
  const id = query.required('id');
  viewer.checkMinion(id);
  const [row] = (await minionRows([id], viewer)) as [MinionRow];
  const seesAddress = viewer.mayCall('runner', 'manage.present');
  return { ...row, address: seesAddress ? viewer.context.presence.whereIs(id)?.address : undefined };
}

/** What the master has of a minion, and targets it by. */
export const stored =
  (what: 'grains' | 'pillar') =>
  (query: Query, viewer: Viewer): Views['grains'] => {
    const { roster } = viewer.context;
    const id = query.required('id');
    viewer.checkMinion(id);
    if (!viewer.reader(what)(id))
      throw new Refusal('denied', `To see this takes ${what}.items on the minion, or the runner cache.${what}`);
    const data = roster.get(id)?.[what];
    return data?.size ? fieldsOf(roster.secretsOf([id]).maskValue(data)) : { fields: [], cut: false };
  };

/** `brine why` renders the top files in a process of its own, so no template holds the master up. */
export async function why(query: Query, viewer: Viewer): Promise<Views['why']> {
  const { config, run } = viewer.context;
  const id = query.required('id');
  viewer.checkMinion(id);
  // It shows every entry of the top files, and the keys of the pillar.
  viewer.checkCall('runner', 'pillar.show_top');
  viewer.checkCall('runner', 'pillar.show_pillar');
  const argv = [
    ...programOf('cli', 'brine'),
    'why',
    '--out=json',
    `--config-dir=${config.opts.get('config_dir')}`,
    '--',
    id,
  ];
  const signal = AbortSignal.any([run.signal, AbortSignal.timeout(WHY_MS)]);
  const { stdout, stderr } = await explaining.use(() => runProcess(argv, { signal }));
  if (stdout.length === 0) throw new Refusal('failed', `brine why failed. ${stderr.toString().trim()}`);
  return JSON.parse(stdout.toString());
}
