import { closeSync, openSync, readSync } from 'node:fs';
import { CHUNK_BYTES, type Handlers, type MasterApi } from '@brine/protocol';
import { type Answer, answerFrom, changesSince, type Reading, withContent } from './answers.ts';
import type { Backends } from './backends.ts';
import { deferredFiles } from './layers.ts';
import { gatherNearby } from './nearby.ts';
import { type FileSource, type Listing, type Tree, unfollowedLinks } from './source.ts';

const MAX_CHANGED_BYTES = 8 * 2 ** 20;

type FileHandlers = Pick<Handlers<MasterApi>, Extract<keyof MasterApi, `files.${string}`>>;

export type Trees = Pick<Backends, 'revision'> & { at(revision?: string): Promise<Tree> };

/** Fails if a link in or above a folder leads to a folder outside the roots, which a listing shows as empty. */
export async function checkLinks(
  files: FileSource,
  environment: string,
  folder: string,
  listing: Listing,
): Promise<void> {
  for (const link of unfollowedLinks(listing)) {
    if (link.startsWith(`${folder}/`) || `${folder}/`.startsWith(`${link}/`)) await files.stat(environment, link);
  }
}

/**
 * For a minion that would take such a listing at its word, and delete what it has there. The whole tree is still
 * listed, since any state run may need that.
 */
export function withWholeListings(trees: Trees): Trees {
  return {
    revision: () => trees.revision(),
    async at(revision) {
      const tree = await trees.at(revision);
      return {
        ...deferredFiles(async () => tree),
        entriesOf: (environment, folder) => tree.entriesOf(environment, folder),
        sizeOf: (environment, path) => tree.sizeOf(environment, path),
        async list(environment, folder = '') {
          const listing = await tree.list(environment, folder);
          await checkLinks(tree, environment, folder, listing);
          return listing;
        },
      };
    },
  };
}

/** The answers that are no longer what a minion read, with as much of their content as one message should hold. */
export async function changedAnswers(files: FileSource, readings: readonly Reading[]): Promise<Answer[]> {
  const changed: Answer[] = [];
  let room = MAX_CHANGED_BYTES;
  for await (const found of changesSince(files, readings)) {
    const answer = await withContent(files, found, Math.min(room, CHUNK_BYTES));
    room -= answer.content?.length ?? 0;
    changed.push(answer);
  }
  return changed;
}

/** Serves `salt://` to minions. The tree alone turns a minion's text into a path. */
export function fileServer(backends: Trees): FileHandlers {
  return {
    'files.revision': async () => ({ revision: await backends.revision() }),
    'files.environments': async ({ revision }) => (await backends.at(revision)).environments(),
    'files.list': async ({ environment, path, revision }) => (await backends.at(revision)).list(environment, path),
    'files.check': async ({ readings, revision }) => changedAnswers(await backends.at(revision), readings),
    'files.nearby': async (request) => gatherNearby(await backends.at(request.revision), request),

    async 'files.stat'({ revision, ...place }) {
      const files = await backends.at(revision);
      const found = await answerFrom(files, { kind: 'file', ...place });
      const { info, content } = await withContent(files, found, CHUNK_BYTES);
      return info ? { info, content } : null;
    },

    async 'files.read'({ environment, path, offset, revision }) {
      const local = await (await backends.at(revision)).localPath(environment, path);
      if (!local) return null;
      // Three trips through the thread pool would take longer than so small a read.
      const file = openSync(local, 'r');
      try {
        const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
        return buffer.subarray(0, readSync(file, buffer, 0, CHUNK_BYTES, offset));
      } finally {
        closeSync(file);
      }
    },
  };
}
