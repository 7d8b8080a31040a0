import type { AdminApi, Result } from '@brine/protocol/admin';
import type { Args, FunctionCall, ManifestEntry, Params, Traits } from '@brine/sdk';
import { HostObject, type Plain } from '@brine/value';
import type { Services } from '../../services.ts';
import type { Run } from '../runs/origin.ts';

export interface RunnerContext extends Services {
  /** A runner may set these to say how its result is to be shown, and that the command should fail. */
  reply: { outputter?: string | undefined; retcode: number };
}

export interface Runner<P extends Params = Params> extends Pick<Traits, 'returnsSecret' | 'returnsPrivate'> {
  /** It acts, rather than only reads, and so is always kept in the history. */
  acts?: boolean;
  doc: string;
  params: P;
  run(args: Args<P>, context: RunnerContext): Plain | Promise<Plain>;
}

export function defineRunner<P extends Params>(runner: Runner<P>): Runner<P> {
  return runner;
}

export interface ActingContext extends RunnerContext {
  run: Run;
}

/** A runner as the master calls it. */
export interface ActingRunner<P extends Params = Params> extends Omit<Runner<P>, 'run'> {
  /** The execution function that it runs, whose secrets are then its own. */
  forwards?(args: Args<P>): FunctionCall;
  run(args: Args<P>, context: ActingContext): Plain | Promise<Plain>;
}

export function defineActingRunner<P extends Params>(runner: ActingRunner<P>): ActingRunner<P> {
  return { acts: true, ...runner };
}

/** A runner or a wheel function with its arguments. */
export interface PreparedCall {
  acts: boolean;
  declared: ManifestEntry;
  /** The execution function that it runs. */
  forwarded?: FunctionCall | undefined;
  run(run: Run): Promise<Result<AdminApi, 'runner.run'>>;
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
