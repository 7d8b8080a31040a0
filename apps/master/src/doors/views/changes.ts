import type { Difference, Page, PlanRow, Views } from '@brine/protocol/views';
import { Dict, dict, isDict, str, type Value } from '@brine/value';
import { dumpJson } from '@brine/value/json';
import { reportDrift } from '../../automation/drift/report.ts';
import { listPlans, showPlan } from '../../automation/plans/saved.ts';
import { FieldWriter, shortened, textOf } from './fields.ts';
import { membersOf, type Query } from './query.ts';
import type { Viewer } from './viewer.ts';

const PLAN_SECTIONS = ['failures', 'changes', 'dropped', 'unplanned'];

/** For data of the master's own making, which JSON holds without loss. */
const plain = <T>(value: Value | undefined): T => JSON.parse(dumpJson(value ?? null)) ?? undefined;

/** The groups of a report's sections, in order. `q` finds a state, a name or a minion. */
function differencesIn(report: Dict, sections: string[], query: Query): Page<Difference> {
  const isWanted = query.search();
  const groups = sections
    .flatMap((section) =>
      [report.get(section) ?? []]
        .flat()
        .filter(isDict)
        .map((group) => ({ section, group })),
    )
    .filter(({ group }) =>
      ['state', 'name', 'minions'].flatMap((name) => group.get(name) ?? []).some((text) => isWanted(str(text))),
    );
  return query.page(groups, 20, ({ section, group }) => {
    const writer = new FieldWriter();
    const text = (name: string): string | undefined =>
      group.has(name) ? writer.text(group.get(name) ?? '') : undefined;
    return {
      section,
      ...membersOf([group.get('minions') ?? []].flat().map(str)),
      state: text('state'),
      name: text('name'),
      comment: text('comment') ?? text('reason') ?? '',
      cause: text('cause'),
      unpredictable: text('unpredictable'),
      changes: writer.changes(group.get('changes')),
    };
  });
}

export async function drift(query: Query, viewer: Viewer): Promise<Views['drift']> {
  const ids = viewer.visible(viewer.matching(query.text('tgt') ?? '*', 'compound'));
  const target = { target: ids, targetType: 'list' };
  const request = { target, fresh: false, jid: undefined, timeoutSeconds: 0, maxAgeSeconds: undefined };
  const report = ids.length > 0 ? dict((await reportDrift(request, viewer.onMinions)).report) : new Dict();
  const { oldest_result: oldest, ...counts } = plain<{ oldest_result?: string }>(report.get('summary') ?? new Dict());
  const summary = { clean: 0, drifted: 0, failed: 0, unchecked: 0, ...counts };
  return { ...differencesIn(report, ['failures', 'differences', 'unchecked'], query), summary, oldest };
}

function planRow(plan: Dict): PlanRow {
  const heading = new Dict([...plan].filter(([name]) => ![...PLAN_SECTIONS, 'unchanged'].includes(str(name))));
  return plain(heading.set('target', shortened(textOf(plan.get('target') ?? '', ','), 200)));
}

/** The latest first. */
export const planRows = async (viewer: Viewer): Promise<PlanRow[]> =>
  (await listPlans(viewer.context)).reverse().map(planRow);

export const plans = async (query: Query, viewer: Viewer): Promise<Views['plans']> =>
  query.page(await planRows(viewer), 50, (row) => row);

export async function plan(query: Query, viewer: Viewer): Promise<Views['plan']> {
  const shown = await showPlan(query.required('id'), viewer.context);
  return { ...planRow(shown), differences: differencesIn(shown, PLAN_SECTIONS, query) };
}
