import { lstatSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { errorCode } from '@brine/runtime';
import { type Context, defineFact, ExecutionError } from '@brine/sdk';
import { isGlob } from '@brine/value/glob';
import { ownUnit } from '../shared/os/own-unit.ts';
import { isRestart, type Service, type ServiceManager } from './manager.ts';
import { hasScript, scriptBoot } from './sysv.ts';

const UNIT_TYPE = /\.(service|socket|device|mount|automount|swap|target|path|timer|slice|scope)$/;
const PROPERTIES = ['Id', 'LoadState', 'ActiveState', 'UnitFileState', 'NeedDaemonReload', 'FragmentPath'];
const ACTIVITIES: Record<string, Service['activity']> = {
  active: 'running',
  reloading: 'running',
  refreshing: 'running',
  inactive: 'stopped',
  failed: 'stopped',
};

const unitOf = (name: string): string => (UNIT_TYPE.test(name) ? name : `${name}.service`);
const shortName = (unit: string): string => unit.replace(/\.service$/, '');

/** Such as `getty@`. It has a file, but only its instances are units that systemd can load and run. */
const isTemplate = (name: string): boolean => /^[^@]+@\.\w+$/.test(unitOf(name));
const rootFlag = (root: string | undefined): string[] => (root ? [`--root=${root}`] : []);

/** A failure's message is systemctl's own, which names the unit and where to look. */
async function systemctl(context: Context, ...words: string[]): Promise<string> {
  const { code, stdout, stderr } = await context.exec(['systemctl', '--no-pager', '--no-ask-password', ...words]);
  if (code === 0) return stdout.toString();
  throw new ExecutionError(stderr.toString().trim() || `'systemctl ${words.join(' ')}' exited with ${code}`);
}

export async function showUnit(
  context: Context,
  name: string,
  only: readonly string[] = [],
): Promise<Map<string, string>> {
  const output = await systemctl(context, 'show', ...only.map((key) => `--property=${key}`), '--', unitOf(name));
  return new Map(Array.from(output.matchAll(/^(\w+)=(.*)$/gm), ([, key = '', value = '']) => [key, value]));
}

/** Each unit is asked about once. Asking about all of them costs systemd more than asking about the few in a tree. */
const known = defineFact(() => new Map<string, Promise<Map<string, string>>>());

function propertiesOf(context: Context, name: string): Promise<Map<string, string>> {
  const asked = known.get(context).get(unitOf(name)) ?? showUnit(context, name, PROPERTIES);
  known.get(context).set(unitOf(name), asked);
  return asked;
}

/** A unit that systemd generates from a SysV script starts at boot as the script's links say. */
const throughScript = (unit: string, fileState: string): string =>
  fileState === 'generated' && hasScript(shortName(unit)) ? scriptBoot(shortName(unit)) : fileState;

/**
 * From the table of `is-enabled` in systemctl(1). A unit that is masked, only linked, or enabled only at run time does
 * not start at the next boot.
 */
function bootOf(unit: string, fileState: string): Service['boot'] {
  const state = throughScript(unit, fileState);
  if (state === 'enabled') return 'enabled';
  return ['static', 'generated', 'transient'].includes(state) ? 'fixed' : 'disabled';
}

/** What the unit's files say. It needs no running systemd. */
async function readUnitFile(context: Context, name: string, root?: string): Promise<Service | undefined> {
  const unit = unitOf(name);
  const { stdout, stderr } = await context.exec(['systemctl', ...rootFlag(root), 'is-enabled', '--full', '--', unit]);
  const [state, ...links] = stdout.toString().trim().split('\n');
  if (state === 'not-found' || /No such file/.test(stderr.toString())) return undefined;
  if (!state) throw new ExecutionError(`Cannot read the state of ${unit}: ${stderr.toString().trim()}`);
  const idle = { activity: 'stopped', stale: false } as const;
  if (state !== 'indirect' && state !== 'alias') return { ...idle, boot: bootOf(unit, state) };
  // These words stay the same whether or not its socket, its instances or its real name is enabled. The links tell.
  const isWanted = links.some((link) => /\.(wants|requires|upholds)\//.test(link));
  return { ...idle, boot: isWanted ? 'enabled' : 'disabled', indirect: true };
}

/** systemd watches only the file that it has read, and misses a new one in /etc that takes the place of a package's. */
function isStale(unit: Map<string, string>): boolean {
  if (unit.get('NeedDaemonReload') === 'yes') return true;
  if (!/^\/(usr|lib)\//.test(unit.get('FragmentPath') ?? '')) return false;
  return lstatSync(`/etc/systemd/system/${unit.get('Id')}`, { throwIfNoEntry: false })?.isFile() ?? false;
}

/** An alias stands for another unit, and systemctl refuses to enable it by that name. */
const realName = async (context: Context, name: string): Promise<string> =>
  (isTemplate(name) ? undefined : (await propertiesOf(context, name)).get('Id')) ?? unitOf(name);

async function rows(context: Context, ...words: string[]): Promise<string[][]> {
  const output = await systemctl(context, '--no-legend', '--plain', '--full', ...words);
  return (output.match(/.+/g) ?? []).map((line) => line.trim().split(/\s+/));
}

async function list(context: Context, root?: string): Promise<Map<string, string>> {
  const files = await rows(context, ...rootFlag(root), 'list-unit-files');
  return new Map(files.map(([unit = '', state = '']) => [shortName(unit), throughScript(unit, state)]));
}

export const systemd: ServiceManager = {
  offline: false,
  settleMs: 0,
  list,

  async read(context, name) {
    if (isTemplate(name)) return readUnitFile(context, name);
    const unit = await propertiesOf(context, name);
    const activity = ACTIVITIES[unit.get('ActiveState') ?? ''] ?? 'changing';
    // A service goes on running after its unit file is deleted.
    if (unit.get('LoadState') === 'not-found' && activity === 'stopped') return undefined;
    const id = unit.get('Id') ?? name;
    const fileState = unit.get('UnitFileState') ?? '';
    const file = fileState === 'indirect' ? await readUnitFile(context, id) : undefined;
    return { boot: bootOf(id, fileState), ...file, activity, stale: isStale(unit) };
  },

  running: async (context) =>
    (await rows(context, 'list-units', '--state=running')).map(([unit = '']) => shortName(unit)),

  async act(context, name, action, wait) {
    const { agent } = context;
    if (agent.afterJob && isRestart(action) && !isGlob(name) && (await realName(context, name)) === ownUnit()) {
      return agent.afterJob(['systemctl', '--no-block', action, '--', unitOf(name)]);
    }
    await systemctl(context, ...(wait ? [] : ['--no-block']), action, '--', unitOf(name));
  },

  async setEnabled(context, name, enabled) {
    await systemctl(context, enabled ? 'enable' : 'disable', '--', await realName(context, name));
  },

  async rereadDefinitions(context) {
    await systemctl(context, 'daemon-reload');
  },
};

/** The unit files of this machine, or of the system below `root`, without a running systemd. */
export const offlineSystemd = (root?: string): ServiceManager => ({
  offline: true,
  settleMs: 0,
  list: (context) => list(context, root),
  read: (context, name) => readUnitFile(context, name, root),
  running: async () => [],
  rereadDefinitions: async () => {},

  async act(_context, name, action) {
    throw new ExecutionError(`Cannot ${action} ${name}: systemd is not running`);
  },

  async setEnabled(context, name, enabled) {
    await systemctl(context, ...rootFlag(root), enabled ? 'enable' : 'disable', '--', unitOf(name));
  },
});

export interface Mask {
  name: string;
  runtime: boolean;
  root?: string | undefined;
}

export function isMasked({ name, runtime, root = '/' }: Mask): boolean {
  try {
    return readlinkSync(join(root, runtime ? 'run' : 'etc', 'systemd/system', unitOf(name))) === '/dev/null';
  } catch (error) {
    if (errorCode(error) === 'ENOENT' || errorCode(error) === 'EINVAL') return false;
    throw error;
  }
}

export async function setMasked(context: Context, { name, runtime, root }: Mask, masked: boolean): Promise<void> {
  const flags = [...rootFlag(root), ...(runtime ? ['--runtime'] : [])];
  await systemctl(context, ...flags, masked ? 'mask' : 'unmask', '--', unitOf(name));
  known.forget(context);
}
