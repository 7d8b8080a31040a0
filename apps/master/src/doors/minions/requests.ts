import { availableParallelism } from 'node:os';
import type { MasterSettings } from '@brine/config';
import { fileServer, type Trees, withWholeListings } from '@brine/files/server';
import { type Handlers, type MasterApi, type Params, type Result, revisionOf } from '@brine/protocol';
import { type Logger, Slots } from '@brine/runtime';
import { type CompiledPillar, isBuiltInModule, type Manifest } from '@brine/sdk';
import type { Mine } from '../../content/mine/mine.ts';
import type { PillarService } from '../../content/pillar/pillar.ts';
import { CompactDict } from '../../fleet/compact-dict.ts';
import { takeGrains } from '../../fleet/reported-grains.ts';
import type { Roster } from '../../fleet/roster.ts';
import type { ServeMinion } from '../../fleet/sessions.ts';
import type { Returns } from '../../jobs/returns.ts';
import type { PlanRequests } from './plans.ts';
import { type PillarAsked, Prefetcher, ReadSets } from './prefetch.ts';
import { SharedWork } from './shared-work.ts';
import { Uploads } from './uploads.ts';

const EXT_NODES_AT_ONCE = 16;
/** More than there are workers. The rest of a fleet waits before its requests take any memory. */
const PILLARS_AT_ONCE = 64 + availableParallelism();

interface RequestParts {
  settings: Pick<MasterSettings, 'master_tops' | 'cachedir' | 'file_recv' | 'file_recv_max_size'>;
  roster: Pick<Roster, 'setGrains' | 'setPillar' | 'setManifest'>;
  pillar: Pick<PillarService, 'compile' | 'vault'>;
  mine: Pick<Mine, 'get' | 'change'>;
  returns: Pick<Returns, 'announce' | 'chunk' | 'finish' | 'lost' | 'progress'>;
  log: Logger;
  backends: Trees;
  planHandlers: PlanRequests;
  fireEvent(id: string, event: Params<MasterApi, 'event.fire'>): Promise<void>;
  revokeKey(id: string): Promise<boolean>;
  peerHandlers(id: string): Pick<Handlers<MasterApi>, 'peer.publish' | 'peer.runner'>;
}

/** A minion has no say about the built-in modules, or it could blank out the history of `cmd.run`. */
function ofOwnModules(manifest: Manifest): Manifest {
  return Object.fromEntries(Object.entries(manifest).filter(([fun]) => !isBuiltInModule(fun.split('.')[0] ?? '')));
}

/** In a fleet's first run, most minions ask for the same files at the same time. */
function sharingFileServer(trees: Trees): ReturnType<typeof fileServer> {
  const files = fileServer(trees);
  const nearby = new SharedWork<Result<MasterApi, 'files.nearby'>>();
  return {
    ...files,
    'files.nearby': (asked) => nearby.get(revisionOf(asked), async () => files['files.nearby'](asked)),
  };
}

/** What an accepted minion may ask. Every answer is about the session's own id. */
export function minionRequests(parts: RequestParts): ServeMinion {
  const { settings, roster, backends, pillar, mine, returns, fireEvent, peerHandlers, log } = parts;
  const serving = (trees: Trees) => ({ files: sharingFileServer(trees), readSets: new ReadSets(trees) });
  const plain = serving(backends);
  const guarded = serving(withWholeListings(backends));
  const classifiers = new Slots(EXT_NODES_AT_ONCE);
  const pillarRequests = new Slots(PILLARS_AT_ONCE);
  return (requester) => {
    const { id } = requester;
    const { files, readSets } = requester.seesOutsideLinks ? plain : guarded;
    const compilePillar = ({ usual, jid: _, ...request }: PillarAsked): Promise<CompiledPillar> =>
      pillarRequests.use(async () => {
        const compiled = await pillar.compile(id, requester.grains.unpack(), request);
        if (usual && !request.override && !request.external) await roster.setPillar(id, compiled);
        return compiled;
      });
    const prefetcher = new Prefetcher(compilePillar);
    const uploads = new Uploads();
    const handlers: ReturnType<ServeMinion>['handlers'] = {
      ...files,
      ...parts.planHandlers(requester, files),
      async 'grains.report'(report) {
        const { grains, complaint } = takeGrains(id, report);
        if (complaint) log.error(complaint);
        requester.grains = new CompactDict(grains);
        await roster.setGrains(id, requester.grains);
      },
      'pillar.compile'(asked) {
        prefetcher.notePillar(asked);
        return compilePillar(asked);
      },
      'run.read'({ readings }) {
        prefetcher.noteReads(readSets.share(readings));
      },
      'job.announce': async ({ calls, user }) => ({ jid: await returns.announce(id, calls, user) }),
      async 'job.chunk'({ jid, index, data }) {
        await returns.chunk(jid, id, index, data);
        uploads.note(jid, index);
      },
      'job.return'({ jid, ...last }) {
        uploads.end(jid, last.index);
        return returns.finish(jid, id, last);
      },
      'job.lost': ({ jid, detail }) => returns.lost(jid, id, detail),
      'job.progress': ({ jid, ...progress }) => returns.progress(jid, { ...progress, id }),
      'tops.get': () =>
        classifiers.use(async () => {
          const { askExtNodes } = await import('@brine/render/ext-nodes');
          return askExtNodes(settings.master_tops, id, (message) => log.error(message));
        }),
      'functions.declare': ({ manifest }) => roster.setManifest(id, ofOwnModules(manifest)),
      'vault.issue': async ({ parameters }) =>
        (await pillar.vault()).issue({ id, grains: requester.grains.unpack(), by: 'minion' }, parameters),
      'file.push': async (piece) => (await import('./pushed-files.ts')).receivePiece(settings, id, piece),
      'key.revoke': () => parts.revokeKey(id),
      'mine.get': (query) => mine.get(query, { id, grains: requester.grains.unpack() }),
      'mine.change': (change) => mine.change(id, change),
      'event.fire': (event) => fireEvent(id, event),
      ...peerHandlers(id),
    };
    return { handlers, deliver: (minion, order) => prefetcher.deliver(minion, order) };
  };
}
