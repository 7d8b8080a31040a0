import type { GrainsTask } from '@brine/execution/tasks/grains';
import { extensionNames } from '@brine/extensions';
import { withStaticGrains } from '@brine/grains';
import type { Logger } from '@brine/runtime';
import { type Dict, messageOf } from '@brine/value';

interface GrainSources {
  opts: Dict;
  log: Logger;
  /** Those of the machine, or of a proxy minion's device. */
  collect(): Promise<Dict>;
  /** Runs the tree's `_grains`: in a worker on a daemon, and on this thread in `salt-call`. */
  runOwn(task: GrainsTask): Promise<Dict>;
}

/** Those of the tree's `_grains` override what was found out, and give way to what is configured. */
async function gather({ opts, log, collect, runOwn }: GrainSources): Promise<Dict> {
  const found = await collect();
  if (extensionNames(opts, 'grains').length === 0) return found;
  try {
    return await withStaticGrains(opts, await runOwn({ kind: 'grains', opts, found }));
  } catch (error) {
    // A minion that cannot start cannot be sent the mended file.
    log.error(`The grains of _grains are missing: ${messageOf(error)}`);
    return found;
  }
}

/** A minion's grains, as they were last collected. */
export class Grains {
  readonly #sources: GrainSources;
  #current: Dict;

  private constructor(sources: GrainSources, first: Dict) {
    this.#sources = sources;
    this.#current = first;
  }

  static async load(sources: GrainSources): Promise<Grains> {
    return new Grains(sources, await gather(sources));
  }

  get current(): Dict {
    return this.#current;
  }

  async reload(): Promise<void> {
    this.#current = await gather(this.#sources);
  }
}
