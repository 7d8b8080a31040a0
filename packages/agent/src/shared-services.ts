import type { MinionConfig } from '@brine/config';
import { KeyFolder } from '@brine/crypto';
import type { GrainsTask } from '@brine/execution/tasks/grains';
import type { PillarTask } from '@brine/execution/tasks/pillar';
import { createLogger, describeFault, guardTemporaryFiles, type LogSink, removeAbandonedFiles } from '@brine/runtime';
import { WorkerPool } from '@brine/runtime/workers';
import type { CompiledPillar } from '@brine/sdk';
import type { Dict } from '@brine/value';
import { ReturnerPool } from './jobs/returner-pool.ts';
import { openSpool, type Spool } from './jobs/spool.ts';
import type { BeaconTask, EngineTask, JobTask } from './jobs/task.ts';
import type { PackedResult } from './jobs/upload.ts';

const DEFAULT_WORKERS = 32;
/** How long a job that is stopped has to put things back, before its worker is terminated. */
const CLEAN_UP_MS = 3000;

/** What is costly, and so is shared by all the agents of a process. */
export interface SharedServices {
  spool: Spool;
  /** Holds the master's key, so that an agent that starts later trusts the same master. */
  keys: KeyFolder;
  returnerPool: ReturnerPool;
  jobPool: WorkerPool<JobTask, PackedResult>;
  /** Apart from the jobs' pool, so that jobs that wait for the pillar cannot leave no worker to render it. */
  pillarPool: WorkerPool<PillarTask, CompiledPillar>;
  /** For a tree's own grains, which jobs may also wait for. */
  grainsPool: WorkerPool<GrainsTask, Dict>;
  /** Each beacon and engine of a tree's own keeps a worker. */
  beaconPool: WorkerPool<BeaconTask, void>;
  enginePool: WorkerPool<EngineTask, void>;
}

/** `entry` is a module that imports `@brine/agent/worker`. */
export async function openSharedServices(
  { settings }: MinionConfig,
  sink: LogSink,
  entry: URL,
): Promise<SharedServices> {
  const keys = new KeyFolder(settings.pki_dir);
  const onFault = (error: unknown): void => sink('error', describeFault(error));
  await removeAbandonedFiles(settings.data_dir);
  guardTemporaryFiles(settings.data_dir);
  const limit = settings.process_count_max;
  return {
    keys,
    spool: await openSpool(settings.data_dir, await keys.vault(), createLogger(sink)),
    // A limit that the operator set is kept to, also while jobs wait for slow devices.
    jobPool: new WorkerPool({
      entry,
      onFault,
      cleanUpMs: CLEAN_UP_MS,
      ...(limit > 0 ? { size: limit } : { size: DEFAULT_WORKERS, spare: 3 * DEFAULT_WORKERS }),
    }),
    returnerPool: new ReturnerPool({ entry, onFault }),
    pillarPool: new WorkerPool({ entry, onFault, size: 1 }),
    grainsPool: new WorkerPool({ entry, onFault, size: 4 }),
    beaconPool: new WorkerPool({ entry, onFault, size: Number.POSITIVE_INFINITY }),
    enginePool: new WorkerPool({ entry, onFault, size: Number.POSITIVE_INFINITY }),
  };
}
