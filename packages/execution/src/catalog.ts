import type { Context, ExecutionModule, StateModule } from '@brine/sdk';
import type { Dict } from '@brine/value';

/** A result on its way to one returner. */
export interface Delivery {
  name: string;
  /** The prefix of an alternative configuration. */
  config?: string | undefined;
  /** Wins over what is configured. */
  kwargs?: Dict | undefined;
  /** Salt's fields: `id`, `jid`, `fun`, `fun_args`, `return`, `retcode` and `success`. */
  result: Dict;
}

/** Each throws if there is no such account. */
export interface Accounts {
  users: {
    require(
      context: Context,
      key: string | number,
    ): Promise<{ name: string; uid: number; gid: number; home: string; shell: string }>;
  };
  groups: { require(context: Context, name: string): Promise<{ gid: number }> };
}

/** All that is built in. Whoever makes a context hands it over, so this package imports no resource. */
export interface Catalog extends Pick<Context, 'functions' | 'states'> {
  /** What `proxytype: dummy` has in the place of the modules that act on a machine. */
  dummyDevice(): Promise<{ dummyFunctions: Record<string, ExecutionModule>; dummyStates: Record<string, StateModule> }>;
  sendToReturner(context: Context, delivery: Delivery): Promise<void>;
  /** For programs that run as another user. */
  accounts: Accounts;
  /** Puts right what a job that was killed has left half done. */
  beforeJob(host: Pick<Context, 'opts' | 'log'>): void;
}
