import type { DriverTask } from '@brine/extensions/driver';
import type { Answer, FileSource } from '@brine/files';
import type { GrainsTask } from '@brine/modules/own-grains';
import type { PillarTask } from '@brine/modules/pillar-task';
import type { ReturnTask } from '@brine/modules/returners';
import type { Call } from '@brine/protocol';
import type { LogSink } from '@brine/runtime';
import type { Agent } from '@brine/sdk';
import type { Dict, Value } from '@brine/value';
import type { JournalPlace } from './journal.ts';

export interface JobTask {
  jid: string;
  calls: Call[];
  opts: Dict;
  grains: Dict;
  environment: [name: string, value: string][];
  follow: boolean;
  journal: JournalPlace;
  streams: boolean;
  forDevice: boolean;
}

export interface BeaconTask {
  beacon: string;
  declared: Value;
  opts: Dict;
  grains: Dict;
}

export type Task = JobTask | BeaconTask | PillarTask | GrainsTask | DriverTask | ReturnTask;

/** What the main thread does for a job, wherever the job runs. */
export type JobServices = Agent &
  FileSource & {
    newAnswers(): Answer[];
    usedFiles(keys: string[]): void;
    log: LogSink;
    pythonSocket(): Promise<string>;
    onGroup(pid: number, running: boolean): void;
    onOutput(chunk: Uint8Array): void;
  };
