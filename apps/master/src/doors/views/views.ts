// The views of the console. This is loaded when the first is asked for.
import type { Views } from '@brine/protocol/views';
import { Refusal } from '@brine/runtime';
import { didYouMean } from '@brine/value';
import type { AdminConnection } from '../admin/connection.ts';
import { again } from './again.ts';
import { drift, plan, plans } from './changes.ts';
import { job, jobs, result, timeline } from './jobs.ts';
import { changedGrains, keys } from './keys.ts';
import { minion, minions, stored, targets, why } from './minions.ts';
import { activity, overview } from './overview.ts';
import type { ViewParts } from './parts.ts';
import { followJob } from './progress.ts';
import { Query } from './query.ts';
import { Viewer } from './viewer.ts';

const VIEWS: { [Name in keyof Views]: (query: Query, viewer: Viewer) => Views[Name] | Promise<Views[Name]> } = {
  session: (_, { name }) => ({ user: name }),
  overview,
  activity,
  minions,
  minion,
  grains: stored('grains'),
  pillar: stored('pillar'),
  why,
  timeline,
  targets,
  jobs,
  job,
  result,
  again,
  drift,
  plans,
  plan,
  keys,
  'changed-grains': changedGrains,
};

/** Gives JSON. */
export async function readView(
  name: string,
  query: Record<string, string>,
  { principal, hungUp }: AdminConnection,
  parts: ViewParts,
): Promise<string> {
  if (!Object.hasOwn(VIEWS, name))
    throw new Refusal('not-found', `There is no such view.${didYouMean(name, Object.keys(VIEWS))}`);
  return JSON.stringify(await VIEWS[name as keyof Views](new Query(query), new Viewer(principal, parts, hungUp)));
}

export const follow = (jid: string, connection: AdminConnection, parts: ViewParts): Promise<void> =>
  followJob(jid, new Viewer(connection.principal, parts, connection.hungUp), connection);
