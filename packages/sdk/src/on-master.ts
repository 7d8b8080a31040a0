import type { Dict, Value } from '@brine/value';

export interface FunctionCall {
  fun: string;
  args: Value[];
  kwargs: Dict;
  /** Secrets in the arguments that only the caller knows to be such. */
  secrets?: string[] | undefined;
}

export interface MinionJob {
  target: Value;
  targetType: string;
  call: FunctionCall;
  /** How long a minion whose link breaks is waited for. Default: the master's `timeout`. */
  graceSeconds?: number | undefined;
  batch?: { size: number; percent: boolean; waitSeconds: number; maxFailures?: number | undefined } | undefined;
  subset?: number | undefined;
  returning?: { names: string[]; config?: string | undefined; kwargs?: Dict | undefined } | undefined;
}

export interface MinionAnswer {
  id: string;
  /** `absent` means that the job was never sent, as the minion is offline or has no key. */
  state: 'returned' | 'absent' | 'unanswered';
  /** The result, or why there is none. */
  value: Value;
  retcode: number;
  outputter?: string | undefined;
}

/** What only a function that runs on the master can ask for. */
interface MasterActions {
  /** Runs a job to its end. There is no jid if nothing matched. */
  job(job: MinionJob): { jid?: string | undefined; answers: MinionAnswer[] };
  /** Gives Salt's record of the run: `fun`, `jid`, `user`, `fun_args`, `return` and `success`. */
  run(request: { client: 'runner' | 'wheel'; call: FunctionCall; saltenv: string }): Dict;
  /** Gives those of `ids` that an event had under `key` in time. */
  awaitEvents(request: { pattern: string; key: string; ids: Value[]; seconds: number }): Value[];
}

export type MasterActionHandlers = {
  [Name in keyof MasterActions]: (
    ...params: Parameters<MasterActions[Name]>
  ) => Promise<ReturnType<MasterActions[Name]>>;
};

export type OnMaster = <Name extends keyof MasterActions>(
  name: Name,
  params: Parameters<MasterActions[Name]>[0],
) => Promise<ReturnType<MasterActions[Name]>>;

export interface ReactionFile {
  path: string;
  text: string;
  tag: string;
  data: Dict;
}

export type Reaction = { id: string } & (
  | { client: 'local'; job: MinionJob }
  | { client: 'runner' | 'wheel' | 'caller'; call: FunctionCall }
);

/** The user of the jobs and runs that a minion asks for. The master names it, so a minion cannot claim to be another. */
export const peerUser = (id: string): string => `${id}:peer`;

export const peerOf = (user: string): string | undefined => /^(.+):peer$/s.exec(user)?.[1];
