import type { Engine } from '@brine/execution/tasks/engine';
import type { GrainsTask } from '@brine/execution/tasks/grains';
import type { PillarTask } from '@brine/execution/tasks/pillar';
import type { ReturnTask } from '@brine/execution/tasks/returner';
import type { DriverTask } from '@brine/extensions/driver';
import type { Answer, FileSource } from '@brine/files';
import type { Call } from '@brine/protocol';
import type { LogSink } from '@brine/runtime';
import type { Agent } from '@brine/sdk';
import type { Dict, Value } from '@brine/value';
import type { JournalFile } from './journal.ts';

export interface JobTask {
  kind: 'job';
  jid: string;
  calls: Call[];
  opts: Dict;
  grains: Dict;
  environment: [name: string, value: string][];
  follow: boolean;
  journal: JournalFile;
  streams: boolean;
}

export interface BeaconTask {
  kind: 'beacon';
  beacon: string;
  declared: Value;
  opts: Dict;
  grains: Dict;
}

export interface EngineTask {
  kind: 'engine';
  engine: Engine;
  opts: Dict;
  grains: Dict;
  secrets: string[];
}

export type Task = JobTask | BeaconTask | EngineTask | PillarTask | GrainsTask | DriverTask | ReturnTask;

/** What the main thread does for a job, wherever the job runs. */
export interface JobServices {
  agent: Agent;
  files: FileSource;
  reportProgress: Agent['reportProgress'];
  newAnswers(): Answer[];
  usedFiles(keys: string[]): void;
  log: LogSink;
  pythonSocket(saltPython?: string): Promise<string>;
  onGroup(pid: number, running: boolean): void;
  onOutput(chunk: Uint8Array): void;
}
