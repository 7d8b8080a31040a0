import type { fileServer } from '@brine/files/server';
import { type Handlers, type MasterApi, planOfRevision } from '@brine/protocol';
import type { PlanServer, PlanServerParts } from '../../content/plans/serve.ts';
import type { Requester } from '../../fleet/sessions.ts';

type FileHandlers = ReturnType<typeof fileServer>;
type FileRequest = Exclude<keyof FileHandlers, 'files.revision'>;

export type PlanRequests = (
  requester: Requester,
  live: FileHandlers,
) => Pick<Handlers<MasterApi>, 'plan.open' | 'plan.pillar' | FileRequest>;

/** What a minion asks about a plan. A request for files is about one if its revision says so. */
export function planRequests(parts: PlanServerParts): PlanRequests {
  let loading: Promise<PlanServer> | undefined;
  const server = (): Promise<PlanServer> => {
    loading ??= import('../../content/plans/serve.ts').then(({ PlanServer }) => new PlanServer(parts));
    return loading;
  };
  return (requester, live) => {
    const { id } = requester;
    const from = <T>({ revision }: { revision?: string | undefined }, ask: (files: FileHandlers) => T | Promise<T>) =>
      revision && planOfRevision(revision)
        ? server().then(async (plans) => ask(await plans.files(id, revision)))
        : ask(live);
    return {
      'plan.open': async (asked) => (await server()).open(id, asked),
      'plan.pillar': async (asked) => (await server()).pillar(id, requester.grains.unpack(), asked),
      'files.environments': (asked) => from(asked, (files) => files['files.environments'](asked)),
      'files.list': (asked) => from(asked, (files) => files['files.list'](asked)),
      'files.check': (asked) => from(asked, (files) => files['files.check'](asked)),
      'files.nearby': (asked) => from(asked, (files) => files['files.nearby'](asked)),
      'files.stat': (asked) => from(asked, (files) => files['files.stat'](asked)),
      'files.read': (asked) => from(asked, (files) => files['files.read'](asked)),
    };
  };
}
