import type { Args, FunctionCall, Params, Traits } from '@brine/sdk';
import { HostObject, type Plain } from '@brine/value';
import type { Limits, Run } from '../runs/origin.ts';

/** What one call of a runner brings. The parts of the master that a runner uses are given to its group. */
export interface RunnerContext {
  run: Run;
  /** Those of whoever asked. */
  limits: Limits;
  /** A runner may set these to say how its result is to be shown, and that the command should fail. */
  reply: { outputter?: string | undefined; retcode: number };
}

export interface Runner<P extends Params = Params> extends Pick<Traits, 'returnsSecret' | 'returnsPrivate'> {
  /** It acts, rather than only reads, and so is always kept in the history. */
  acts?: boolean;
  doc: string;
  params: P;
  /** The execution function that it runs, whose secrets are then its own. */
  forwards?(args: Args<P>): FunctionCall;
  run(args: Args<P>, context: RunnerContext): Plain | Promise<Plain>;
}

/** By name. */
export type Runners = Record<string, Runner>;

export function defineRunner<P extends Params>(runner: Runner<P>): Runner<P> {
  return runner;
}

export function defineActingRunner<P extends Params>(runner: Runner<P>): Runner<P> {
  return { acts: true, ...runner };
}

/** Stands for a job's result in a runner's answer. The command fetches it, so the master never holds it whole. */
export class StoredResult extends HostObject {
  readonly typeName = 'stored result';
  readonly place: { jid: string; id: string; chunks: number };

  constructor(place: StoredResult['place']) {
    super();
    this.place = place;
  }
}
