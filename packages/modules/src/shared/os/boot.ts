import { existsSync } from 'node:fs';

/** As sd_booted(3) tells. */
export const systemdIsRunning = (): boolean => existsSync('/run/systemd/system');
