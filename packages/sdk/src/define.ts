import type { Dict, Plain, PlainRecord } from '@brine/value';
import type { Context } from './context.ts';
import type { Args, Params } from './params.ts';
import type { Traits } from './traits.ts';

export interface ExecutionFunction<P extends Params = Params> extends Traits {
  /** For `sys.doc` and the reference page. The first sentence stands alone. */
  doc: string;
  params: P;
  /**
   * May run on the daemon's main thread: it does little work itself, evaluates no template or pattern of a user's,
   * and changes neither `grains` nor the pillar. Everything else runs in a worker that can be stopped.
   */
  inline?: boolean;
  /** Salt's function takes `**kwargs`, so a keyword that is not declared gets a warning instead of an error. */
  lenient?: boolean;
  /** The outputter that suits the result, where `nested` does not. */
  outputter?: string;
  run(args: Args<P>, context: Context): Plain | Promise<Plain>;
}

export function defineFunction<P extends Params>(definition: ExecutionFunction<P>): ExecutionFunction<P> {
  return definition;
}

export type Changes = Dict | PlainRecord;

export interface Outcome {
  /** Default: true. */
  result?: boolean;
  comment: string;
  changes?: Changes;
  warnings?: string[];
  /** The change does not stand in for the reaction to a watch, so the engine calls `onWatch` too. */
  reactionStillDue?: boolean;
  /** The job that did the work, for a step of an orchestration. */
  jid?: string | undefined;
}

export type Firewall = 'iptables' | 'ip6tables' | 'nft';

/** Something that is read before the run and after it, and written again to undo it. */
export type Setting =
  /** Whether it is running, and whether it starts at boot. */
  | { kind: 'service'; name: string; sig?: string | undefined }
  | { kind: 'firewall'; name: Firewall }
  /** `read` and `write` are execution functions. The old value is added to the arguments of `write`. */
  | { kind: 'value'; name: string; read: { fun: string; args: Plain[] }; write: { fun: string; args: Plain[] } };

/** How a plan is undone. A run keeps what this names before it applies the plan, and `state.undo` puts that back. */
export type Reverse =
  | Setting
  /** What the built-in helpers write is recorded by itself. `paths` names what is written in another way. */
  | { kind: 'files'; paths?: string[] }
  /** For `onWatch`: to be done again when the watched files are put back. It goes with the service's setting. */
  | { kind: 'reaction'; service: string; action: 'restart' | 'reload' | 'force-reload' };

/** What a state found when it read the machine. Only the engine calls `apply`, and never under `test=True`. */
export type Plan = (
  | { kind: 'settled' | 'failed'; comment: string; changes?: Changes; warnings?: string[] }
  | { kind: 'pending'; comment: string; changes: Changes; warnings?: string[]; apply(): Promise<Outcome> }
) & {
  /** The change is made and reported, but triggers no `watch`, `onchanges` or `prereq`. */
  cosmetic?: boolean;
  jid?: Outcome['jid'];
  /** What the result gives as `name`, where that is not the state's. */
  name?: string[];
  /** How it is undone: see `reversible`. Without this, `state.undo` names the state as one that it cannot undo. */
  reverses?: Reverse[];
  /** Stores what planning found out, for later runs. It is no change. The engine calls it first, and not in a dry run. */
  remember?(): Promise<void>;
};

/** The machine is already right. */
export const settled = (comment: string): Plan => ({ kind: 'settled', comment });

/** The state cannot be brought about. Throwing a BrineError from `plan` or `apply` has the same effect. */
export const failed = (comment: string): Plan => ({ kind: 'failed', comment });

/** `comment` and `changes` are what a dry run reports. A real run reports the outcome of `apply`. */
export const pending = (comment: string, changes: Changes, apply: () => Promise<Outcome>): Plan => ({
  kind: 'pending',
  comment,
  changes,
  apply,
});

export interface StateFunction<P extends Params = Params> {
  doc: string;
  /** Without the arguments that the engine takes from every state, unless the function has its own use for one. */
  params: P;
  /** Reads the machine and changes nothing. */
  plan(args: Args<P>, context: Context): Plan | Promise<Plan>;
  /** Salt's `mod_watch`. `triggers` names the watched states that changed, as `module: id`. */
  onWatch?(args: Args<P>, context: Context, triggers: readonly string[]): Plan | Promise<Plan>;
  /** For `beacon: True`: the settings of the beacon that watches `name`, given the state's `beacon_data`. */
  beacon?(name: string, given: Dict): { beacon_module: string } & PlainRecord;
}

export function defineState<P extends Params>(definition: StateFunction<P>): StateFunction<P> {
  return definition;
}

export interface Module<Member> {
  doc: string;
  /** Nothing in it acts on the machine that runs it, so a proxy minion has all of it. */
  onDevice?: boolean;
  /** Why the module cannot work on this machine, if it cannot. It starts no process. */
  unavailable?(context: Context): string | undefined;
  /** Why this function has been taken out of `functions`, if it has. */
  withheld?(name: string): string | undefined;
  functions: Record<string, Member>;
}

export type ExecutionModule = Module<ExecutionFunction>;
export type StateModule = Module<StateFunction>;
