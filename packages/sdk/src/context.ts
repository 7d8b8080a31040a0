import type { Options } from '@brine/config/view';
import type { FileSource } from '@brine/files';
import type { Logger, ProcessOptions, ProcessResult, Secrets } from '@brine/runtime';
import type { Dict, Plain, PlainRecord, Value } from '@brine/value';
import type { AutomationEntries, AutomationRequest } from './automation.ts';
import type { ExecutionFunction, Module, StateFunction } from './define.ts';
import type { AskDevice } from './device.ts';
import type { Extensions } from './extensions.ts';
import type { AskMaster } from './master-calls.ts';
import type { FunctionCall, OnMaster } from './on-master.ts';
import type { JobRecord, LongText } from './records.ts';

export interface PillarRequest {
  saltenv?: string | undefined;
  pillarenv?: string | undefined;
  /** `pillar=` of the command line: visible while the pillar renders, and merged over it. */
  override?: Dict | undefined;
  /** A further entry of `ext_pillar`, for `pillar.ext`. */
  external?: Dict | undefined;
  /** In place of the pillar, give its top files, merged. */
  onlyTop?: boolean | undefined;
}

export interface CompiledPillar {
  data: Dict;
  /** The values that were decrypted. */
  secrets: string[];
  /** Those of git_pillar that it was rendered from. */
  commits?: string[] | undefined;
}

export interface RunningJob {
  jid: string;
  fun: string;
  arg: Value[];
  tgt: Value;
  tgt_type: string;
  user: string;
  /** Killing it ends the job, and nothing else. */
  pid: number;
}

/** What the process around a function does for it. Calls may cross threads, so they carry data only. */
export interface Agent {
  /** The pillar of the last refresh. Throws if there has never been a good one. */
  currentPillar(): Promise<CompiledPillar>;
  /** Renders the pillar anew, without replacing the current one. Throws if any part of it fails. */
  freshPillar(request: PillarRequest): Promise<CompiledPillar>;
  refreshPillar(): Promise<void>;
  /** Collects the grains again, tells the master, and refreshes the pillar unless told not to. */
  refreshGrains(refreshPillar?: boolean): Promise<Dict>;
  /** Who asked for the job. Only a daemon has it. */
  jobUser?: (() => Promise<string>) | undefined;
  /** Every job but the one that asks. */
  runningJobs(): Promise<RunningJob[]>;
  /** False if no such job is running. */
  signalJob(jid: string, signal: number): Promise<boolean>;
  /** Holds the machine's one state run until this job ends. Throws if another has it, unless `queue` says to wait. */
  lockStateRun(queue: boolean): Promise<void>;
  /** False where there is no master. The master masks it for listeners, and a job's context says with which `secrets`. */
  fireEvent(tag: string, data: Dict, secrets?: string[]): Promise<boolean>;
  askMaster: AskMaster;
  /** Changes the environment of the jobs that follow. `null` removes a variable. */
  setEnvironment(changes: [name: string, value: string | null][]): Promise<void>;
  /** Names the step that the job is on, for the operator who is watching. */
  reportProgress(step: string): Promise<void>;
  /** Gives the position of the record, which outlives a kill, unless it could not be written. Only a daemon has it. */
  record?: ((record: JobRecord) => number | undefined) | undefined;
  /** Starts a program once the job's result is safe, to restart the daemon that runs it. Only a daemon has it. */
  afterJob?: ((argv: string[]) => Promise<void>) | undefined;
  /** Opens a new connection to a master, and closes it. Gives the reason if it cannot. Only a minion with a master has it. */
  probeMaster?: ((timeoutMs: number) => Promise<string | undefined>) | undefined;
  /** Only what runs on the master has it. */
  onMaster?: OnMaster | undefined;
  /** Only an engine has it. It lives for days, so each call is a job with its own files, facts and state lock. */
  runAsJob?(call: FunctionCall): Promise<Value>;
  /** Reads or changes the schedule or the beacons. Only a minion has it. */
  automation?(request: AutomationRequest): Promise<AutomationEntries>;
  /** Only a proxy minion has it. */
  askDevice?: AskDevice | undefined;
}

export interface Job {
  readonly jid: string;
  /** A function sets it to fail the job and still return a result. Calls from templates and states get a copy. */
  retcode: number;
  /** Set for a function with `returnsOutput` that the job itself names. The function takes it away. */
  output?: { longTexts?: LongText[] | undefined } | undefined;
}

export interface ExecOptions extends Omit<ProcessOptions, 'env' | 'signal' | 'onGroup' | 'onOutput'> {
  /** Log nothing of it, as the caller does that itself. */
  quiet?: boolean | undefined;
  /** Added to the environment, in which messages are untranslated. `undefined` removes a variable. */
  env?: Record<string, string | undefined> | undefined;
  /** Start from an empty environment. */
  cleanEnv?: boolean | undefined;
  /** Run as this account, with its groups and HOME. Default: the context's `runas`. */
  user?: string | undefined;
  group?: string | undefined;
  /** Default: the context's `umask`. */
  umask?: number | undefined;
  /** The output is the user's own command's, so `salt --follow` shows it. */
  followed?: boolean | undefined;
}

export interface Registry<Member> {
  moduleNames(): string[];
  /** `undefined` if there is no such module. It may still be unavailable on this machine. */
  module(name: string): Promise<Module<Member> | undefined>;
  /** Finds `module.function`, or throws an UnknownFunctionError that says why not. */
  resolve(name: string, context: Context): Promise<Member>;
  has(name: string, context: Context): Promise<boolean>;
}

export interface ContextOverrides {
  opts?: Dict;
  grains?: Dict;
  pillar?: Dict;
  files?: FileSource;
  saltenv?: string;
  job?: Job;
  signal?: AbortSignal;
  runas?: string | undefined;
  umask?: number | undefined;
  inTemplate?: boolean;
  /** Logs nothing. */
  silent?: boolean;
  /** Passes over the tree's own code. */
  builtInOnly?: boolean;
}

/** Everything that a function can reach. Nothing in it is shared with another job. */
export interface Context {
  readonly id: string;
  /** The configuration, with Salt's option names and defaults. For options that users name: see `options`. */
  readonly opts: Dict;
  /** A typed view of `opts`. */
  readonly options: Options;
  readonly grains: Dict;
  /** The environment that `salt://` means: the running state's, else the configured one, else `base`. */
  readonly saltenv: string;
  readonly files: FileSource;
  readonly job: Job;
  /** Masks the known secrets. */
  readonly log: Logger;
  /** The secrets of every pillar that this job has seen, and of its own arguments. */
  readonly secrets: Secrets;
  /** Aborts when the job is killed. */
  readonly signal: AbortSignal;
  readonly agent: Agent;
  readonly functions: Registry<ExecutionFunction>;
  readonly states: Registry<StateFunction>;
  readonly extensions: Extensions;
  /** Use `defineFact`. The engine clears it whenever a state has acted. */
  readonly facts: Map<object, unknown>;
  /** Use `defineMemo`. It lasts as long as the job. */
  readonly memos: Map<object, unknown>;
  /** The `runas` and `umask` of the running state. */
  readonly runas: string | undefined;
  readonly umask: number | undefined;
  /** The call comes from a template, where `cmd.run` uses no shell unless asked. */
  readonly inTemplate: boolean;

  pillar(): Promise<Dict>;
  /** Calls an execution function by name. Built-in modules import each other's operations instead. */
  call(name: string, args?: readonly Plain[], keywords?: Dict | PlainRecord): Promise<Value>;
  /** Runs a program, without a shell. A non-zero exit is no error here: see `runChecked`. */
  exec(argv: readonly string[], options?: ExecOptions): Promise<ProcessResult>;
  derive(overrides: ContextOverrides): Context;
}
