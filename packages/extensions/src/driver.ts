import type { MainThread } from '@brine/runtime/workers';
import type { ExtensionFile } from './folders.ts';
import { type ResidentServices, serveResident } from './resident.ts';
import { loadScript } from './script.ts';

export interface DriverTask {
  kind: 'driver';
  driver: ExtensionFile;
}

/** The worker's side of a proxy driver from `_proxy`. */
export const serveDriver = ({ driver }: DriverTask, main: MainThread<ResidentServices>): Promise<never> =>
  serveResident(loadScript(driver), main);
