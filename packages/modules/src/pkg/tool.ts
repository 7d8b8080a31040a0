import { setTimeout as sleep } from 'node:timers/promises';
import { which } from '@brine/runtime';
import { type Context, ExecutionError } from '@brine/sdk';
import { traverse } from '@brine/value';
import { systemdIsRunning } from '../shared/os/boot.ts';
import type { Inventory } from './manager.ts';

const LOCKED = /Could not get lock|locked by another process|lock database: (Resource )?temporar/;
const LOCK_PATIENCE_MS = 30 * 60_000;
const LOCK_RETRY_MS = 1000;
const LINES_SHOWN = 25;

/** A package may restart the minion, and systemd would then kill the package manager with it, half-way. */
async function ownScope(context: Context): Promise<string[]> {
  if (!systemdIsRunning() || process.geteuid?.() !== 0 || !which('systemd-run')) return [];
  const places = [context.opts, context.grains, await context.pillar()];
  const setting = places.map((place) => traverse(place, 'systemd.scope')).find((value) => value !== undefined);
  return setting === false ? [] : ['systemd-run', '--scope', '--quiet'];
}

/** Runs a command that changes packages. While another holds the lock, as unattended upgrades do, it waits. */
export async function runPackageTool(
  context: Context,
  argv: readonly string[],
  env?: Record<string, string>,
  successes: readonly number[] = [0],
): Promise<string> {
  const command = [...(await ownScope(context)), ...argv];
  const deadline = performance.now() + LOCK_PATIENCE_MS;
  for (let tries = 0; ; tries++) {
    // Should the minion die, these pipes are still drained, so that dpkg is not killed half-way by SIGPIPE.
    const { code, stdout, stderr } = await context.exec(command, { env, cwd: '/', pipes: 'separate' });
    if (successes.includes(code)) return stdout.toString();
    const complaint = stderr.toString().trim();
    if (!LOCKED.test(complaint) || performance.now() > deadline) {
      // Why a package's script failed, or which dependency is unmet, is said on standard output.
      const said = [...(stdout.toString().match(/.+/g) ?? []).slice(-LINES_SHOWN), complaint].join('\n');
      throw new ExecutionError(context.secrets.mask(`${argv[0]} exited with ${code}:\n${said}`));
    }
    if (tries === 0) context.log.warning(`Waiting for the package manager's lock: ${complaint}`);
    await sleep(LOCK_RETRY_MS, undefined, { signal: context.signal });
  }
}

/** For a manager that has one version of each package, and no half-way states. */
export function plainInventory(pairs: [name: string, version: string][]): Inventory {
  const installed = new Map(pairs.map(([name, version]) => [name, [version]]));
  return { installed, broken: new Map(), leftOver: new Map(), purgeDesired: new Map(), normalize: (name) => name };
}

/** The rows of a query whose format parts fields with tabs. */
export const rowsOf = (output: string): string[][] =>
  output
    .split('\n')
    .filter((line) => line.includes('\t'))
    .map((line) => line.split('\t'));

/** A time under both of the names that `pkg.info_installed` gives it. */
export const dated = (field: string, seconds: number): Record<string, string | number> => ({
  [field]: new Date(seconds * 1000).toISOString().replace('.000', ''),
  [`${field}_time_t`]: seconds,
});

/** Separates fields and records whose text may span lines. */
export const FIELD_END = '\x1f';
export const RECORD_END = '\x1e';

/** Reads records with these fields, leaving out the empty ones. */
export function recordsOf(output: string, fields: readonly string[]): Record<string, string>[] {
  return output
    .split(RECORD_END)
    .slice(0, -1)
    .map((record) => {
      const values = record.split(FIELD_END);
      const pairs = fields.map((field, index): [string, string] => [field, values[index] ?? '']);
      return Object.fromEntries(pairs.filter(([, value]) => value !== '' && value !== '(none)'));
    });
}
