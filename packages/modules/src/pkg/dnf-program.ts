import { realpathSync } from 'node:fs';
import { basename } from 'node:path';
import { which } from '@brine/runtime';

/** Where both versions are installed, `dnf` is the one whose holds and cache are in use. */
export const dnfProgram = (): 'dnf' | 'dnf5' => (which('dnf') ? 'dnf' : 'dnf5');

export function isDnf5(): boolean {
  const path = which(dnfProgram());
  return path !== undefined && basename(realpathSync(path)) === 'dnf5';
}
