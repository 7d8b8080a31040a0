import { which } from '@brine/runtime';
import { type Context, defineMemo, ExecutionError } from '@brine/sdk';
import { traverse } from '@brine/value';
import { apt } from './apt.ts';
import { dnf } from './dnf.ts';
import { dnfProgram } from './dnf-program.ts';
import type { PackageManager } from './manager.ts';

const NO_MANAGER = 'Brine manages packages with apt (Debian, Ubuntu) or dnf (Red Hat, Fedora), and found neither.';

/** The minion's `providers` option comes first. The family matters because either tool can be installed on the other. */
const chosen = defineMemo((context): PackageManager | undefined => {
  const configured = traverse(context.opts, 'providers:pkg');
  if (configured === 'aptpkg') return apt;
  if (configured === 'yumpkg') return dnf;
  if (context.grains.get('os_family') === 'Debian') return apt;
  return which(dnfProgram()) ? dnf : undefined;
});

export const withoutManager = (context: Context): string | undefined => (chosen.get(context) ? undefined : NO_MANAGER);

export function managerOf(context: Context): PackageManager {
  const manager = chosen.get(context);
  if (!manager) throw new ExecutionError(NO_MANAGER);
  return manager;
}
