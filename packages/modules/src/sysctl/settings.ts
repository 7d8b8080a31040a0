import { readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { ArgumentError, type Context, ExecutionError, param } from '@brine/sdk';
import { messageOf, str } from '@brine/value';
import { isFolder, statOf } from '../shared/fs/paths.ts';
import { editLines, readLines } from '../shared/fs/text.ts';
import { systemdIsRunning } from '../shared/os/boot.ts';
import { withLock } from '../shared/os/lock.ts';

const HEADER = ['#', '# Kernel sysctl configuration', '#'];

/** As in sysctl.d(5): if the first separator is a dot, dots and slashes trade places. */
const pathOf = (name: string): string =>
  `/proc/sys/${/^[^./]*\//.test(name) ? name : name.replace(/[./]/g, (mark) => (mark === '.' ? '/' : '.'))}`;

export const settingParams = {
  name: param.custom('text', 'The setting, such as `vm.swappiness`.', (given) => {
    if (/^\w[^\s=]*$/.test(str(given)) && !pathOf(str(given)).split('/').includes('..')) return str(given);
    throw new ArgumentError(`must be the name of a kernel setting, not '${str(given)}'`);
  }),
  value: param.custom('text', 'Its value.', (given) => {
    const text = (
      Array.isArray(given) ? given.map(str).join(' ') : str(typeof given === 'boolean' ? Number(given) : given)
    ).trim();
    if (/[\n\r]/.test(text)) throw new ArgumentError('must be a single line');
    return text;
  }),
  config: param.text('The file that keeps it. Default: that of `sysctl.default_config`.').optional().unlessEmpty(),
};

export const defaultConfig = (): string => (systemdIsRunning() ? '/etc/sysctl.d/99-salt.conf' : '/etc/sysctl.conf');

/** The kernel puts tabs between fields, and prints numbers in decimal. */
export function sameValue(a: string | undefined, b: string): boolean {
  const canonical = (text: string): string =>
    text.replace(/\s+/g, ' ').replace(/\b0x[\da-f]+\b/gi, (hex) => `${BigInt(hex)}`);
  return a !== undefined && canonical(a) === canonical(b);
}

/** `undefined` if the kernel has no such setting. One that can only be written reads as empty. */
export function readSetting(name: string): string | undefined {
  const stats = statOf(pathOf(name));
  if (!stats?.isFile()) return undefined;
  try {
    return stats.mode & 0o444 ? readFileSync(pathOf(name), 'utf8').trim() : '';
  } catch (cause) {
    throw new ExecutionError(`Cannot read sysctl ${name}: ${messageOf(cause)}`, { cause });
  }
}

export function assign(name: string, value: string): void {
  const failure = `Failed to set ${name} to ${value}`;
  if (!statOf(pathOf(name))) throw new ExecutionError(`${failure}: sysctl ${name} does not exist`);
  try {
    writeFileSync(pathOf(name), `${value}\n`);
  } catch (cause) {
    throw new ExecutionError(`${failure}: ${messageOf(cause)}`, { cause });
  }
}

export function parseSetting(line: string): [name: string, value: string] | undefined {
  const [, name, value = ''] = /^\s*([^\s#;=][^=]*)=(.*)/.exec(line) ?? [];
  return name === undefined ? undefined : [name.trim(), value.trim()];
}

/** The value that a line gives to a setting. A leading `-` only says to ignore a failure. */
function valueOn(line: string, name: string): string | undefined {
  const [key, value] = parseSetting(line) ?? [];
  return key !== undefined && pathOf(key.replace(/^-/, '')) === pathOf(name) ? value : undefined;
}

/** The last line for a setting is the one that holds after a boot. */
export async function isConfigured(config: string, name: string, value: string): Promise<boolean> {
  return sameValue((await readLines(config)).flatMap((line) => valueOn(line, name) ?? []).at(-1), value);
}

/** The kernel comes first, so that a value which it refuses is not left in the file for the next boot. */
export async function persist(context: Context, config: string, name: string, value: string): Promise<boolean> {
  const running = sameValue(readSetting(name), value);
  const configured = await isConfigured(config, name, value);
  if (!running) assign(name, value);
  if (configured) return !running;
  if (!isFolder(dirname(config))) await context.call('file.mkdir', [dirname(config)]);
  const wanted = `${name} = ${value}`;
  await withLock(context, 'sysctl', () =>
    editLines(context, config, (lines) =>
      lines.some((line) => valueOn(line, name) !== undefined)
        ? lines.map((line) => (valueOn(line, name) === undefined ? line : wanted))
        : [...(statOf(config) ? lines : HEADER), wanted],
    ),
  );
  return true;
}
