import { which } from '@brine/runtime';
import { type Context, defineMemo, ExecutionError } from '@brine/sdk';
import { str, traverse } from '@brine/value';
import { apk } from './apk.ts';
import { apt } from './apt.ts';
import { dnf } from './dnf.ts';
import { dnfProgram } from './dnf-program.ts';
import type { PackageManager } from './manager.ts';
import { pacman } from './pacman.ts';
import { zypper } from './zypper.ts';

const NO_MANAGER = 'Brine manages packages with apt, dnf, zypper, pacman or apk, and found none that this system uses.';
const BY_MODULE: Record<string, PackageManager> = {
  aptpkg: apt,
  yumpkg: dnf,
  zypperpkg: zypper,
  pacmanpkg: pacman,
  apkpkg: apk,
};
const BY_FAMILY: Record<string, PackageManager> = { Debian: apt, Suse: zypper, Arch: pacman, Alpine: apk };

/** The values of `os_family` whose packages Brine manages. */
export const MANAGED_FAMILIES = [...Object.keys(BY_FAMILY), 'RedHat'];

/** The minion's `providers` option comes first. The family matters because one system's tool can be installed on another. */
const chosen = defineMemo((context): PackageManager | undefined => {
  const named = BY_MODULE[str(traverse(context.opts, 'providers:pkg') ?? null)];
  return named ?? BY_FAMILY[str(context.grains.get('os_family') ?? null)] ?? (which(dnfProgram()) ? dnf : undefined);
});

export const withoutManager = (context: Context): string | undefined => (chosen.get(context) ? undefined : NO_MANAGER);

export function managerOf(context: Context): PackageManager {
  const manager = chosen.get(context);
  if (!manager) throw new ExecutionError(NO_MANAGER);
  return manager;
}
