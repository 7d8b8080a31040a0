import type { Handlers, MasterApi } from '@brine/protocol';
import { Slots } from '@brine/runtime';
import { type CompiledPillar, isBuiltInModule, type Manifest } from '@brine/sdk';
import { fileServer, type Trees, withWholeListings } from '../../content/file-server.ts';
import { fireFromMinion } from '../../fleet/minion-events.ts';
import { takeGrains } from '../../fleet/reported-grains.ts';
import type { Requester } from '../../fleet/sessions.ts';
import type { Services } from '../../services.ts';
import { peerRequests } from './peers.ts';
import { type PillarAsked, Prefetcher, ReadSets } from './prefetch.ts';
import { Uploads } from './uploads.ts';

const EXT_NODES_AT_ONCE = 16;

/** A minion has no say about the built-in modules, or it could blank out the history of `cmd.run`. */
function ofOwnModules(manifest: Manifest): Manifest {
  return Object.fromEntries(Object.entries(manifest).filter(([fun]) => !isBuiltInModule(fun.split('.')[0] ?? '')));
}

/** What an accepted minion may ask. Every answer is about the session's own id. */
export function minionRequests(services: Services): (requester: Requester) => Omit<Handlers<MasterApi>, 'ready'> {
  const { roster, pillar, returns, mine } = services;
  const serving = (trees: Trees) => ({ files: fileServer(trees), readSets: new ReadSets(trees) });
  const [plain, guarded] = [serving(services.sources.backends), serving(withWholeListings(services.sources.backends))];
  const classifiers = new Slots(EXT_NODES_AT_ONCE);
  return (requester) => {
    const { id } = requester;
    const { files, readSets } = requester.seesOutsideLinks ? plain : guarded;
    const compilePillar = async ({ usual, jid: _, ...request }: PillarAsked): Promise<CompiledPillar> => {
      const compiled = await pillar.compile(id, requester.grains, request);
      if (usual && !request.override && !request.external)
        await roster.setPillar(id, { data: compiled.data, secrets: compiled.secrets });
      return compiled;
    };
    const prefetcher = new Prefetcher(compilePillar);
    requester.prefetcher = prefetcher;
    const uploads = new Uploads();
    return {
      ...files,
      'grains.report'(report) {
        const { grains, complaint } = takeGrains(id, report);
        if (complaint) services.log.error(complaint);
        requester.grains = grains;
        return roster.setGrains(id, grains);
      },
      'pillar.compile'(asked) {
        prefetcher.notePillar(asked);
        return compilePillar(asked);
      },
      'run.read'({ readings }) {
        prefetcher.reads = readSets.share(readings);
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
          return askExtNodes(services.config.settings.master_tops, id, (message) => services.log.error(message));
        }),
      'functions.declare': ({ manifest }) => roster.setManifest(id, ofOwnModules(manifest)),
      'mine.get': (query) => mine.get(query, requester),
      'mine.change': (change) => mine.change(id, change),
      'event.fire': (event) => fireFromMinion(id, event, services),
      ...peerRequests(id, services),
    };
  };
}
