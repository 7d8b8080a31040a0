import type { Context } from '@brine/sdk';

export type Action = 'start' | 'stop' | 'restart' | 'reload' | 'force-reload';

export const isRestart = (action: Action): boolean => action === 'restart' || action === 'force-reload';

export interface Service {
  /** `changing` is on its way up or down, or waiting to be restarted after a crash. */
  activity: 'running' | 'stopped' | 'changing';
  /** Whether it starts at boot. `fixed` is a unit that cannot be enabled or disabled, as others pull it in. */
  boot: 'enabled' | 'disabled' | 'fixed';
  /** `boot` is that of the units that it stands for, and enabling it does nothing if they are all static. */
  indirect?: boolean;
  /** Its definition has changed since the manager read it. */
  stale: boolean;
}

/** What differs between init systems. Whatever changes the machine throws an ExecutionError if it fails. */
export interface ServiceManager {
  /** There is no init system to ask, as while an image is built: units can be enabled, but not started. */
  offline: boolean;
  /** `undefined` if there is no such service. `signature` tells it by its command line, where the manager cannot. */
  read(context: Context, name: string, signature?: string): Promise<Service | undefined>;
  /** Every service, with the word that `systemctl is-enabled` has for it. */
  list(context: Context): Promise<Map<string, string>>;
  running(context: Context): Promise<string[]>;
  /** How long after an action has returned its effect may take to show. */
  settleMs: number;

  act(context: Context, name: string, action: Action, wait: boolean): Promise<void>;
  setEnabled(context: Context, name: string, enabled: boolean): Promise<void>;
  rereadDefinitions(context: Context): Promise<void>;
}
