import { rowsOf } from '@brine/grains/kernel';
import { which } from '@brine/runtime';
import { ArgumentError, type Context, ExecutionError, param, runChecked } from '@brine/sdk';
import { str } from '@brine/value';
import { isFile } from '../shared/fs/paths.ts';
import { editLines, readLines } from '../shared/fs/text.ts';
import { systemdIsRunning } from '../shared/os/boot.ts';
import { withLock } from '../shared/os/lock.ts';

const GENERATED = '/etc/locale.gen';
const SUPPORTED = '/usr/share/i18n/SUPPORTED';
const LANG_LINE = /^\s*(?:export\s+)?LANG=["']?([^"'\s]*)/;

export const locale = param.custom('text', 'The locale, such as `en_US.UTF-8`.', (value) => {
  if (/^\w[\w.@-]*( [\w-]+)?$/.test(str(value))) return str(value);
  throw new ArgumentError(`must be the name of a locale, not '${str(value)}'`);
});

/** A line of locale.gen has the character map after the name. */
export const nameIn = (given: string): string => given.replace(/ .*/, '');

/** The C library reads `UTF-8` and `utf8` as one code set. */
const normal = (given: string): string =>
  nameIn(given).replace(/\.[^@]+/, (codeset) => codeset.toLowerCase().replace(/[-_]/g, ''));

export const listLocales = async (context: Context): Promise<string[]> =>
  rowsOf(await runChecked(context, ['locale', '-a'])).map(([name]) => name);

export const isAvailable = async (context: Context, name: string): Promise<boolean> =>
  (await listLocales(context)).map(normal).includes(normal(name));

const isDebian = (context: Context): boolean => context.grains.get('os_family') === 'Debian';
const settingsFile = (context: Context): string => (isDebian(context) ? '/etc/default/locale' : '/etc/locale.conf');

export async function systemLocale(context: Context): Promise<string> {
  const lines = await readLines(settingsFile(context));
  return lines.flatMap((line) => LANG_LINE.exec(line)?.[1] ?? []).at(-1) ?? '';
}

export async function setSystemLocale(context: Context, name: string): Promise<void> {
  // Debian's systemd-localed may refuse all changes, and the file is what it reads.
  if (systemdIsRunning() && !isDebian(context)) {
    const lines = await readLines(settingsFile(context));
    const others = lines.filter((line) => /^(LANGUAGE|LC_\w+)=/.test(line)).map((line) => line.replaceAll('"', ''));
    await runChecked(context, ['localectl', 'set-locale', `LANG=${name}`, ...others]);
    return;
  }
  const wanted = systemdIsRunning() ? `LANG=${name}` : `LANG="${name}"`;
  if (isDebian(context) && !isFile(settingsFile(context)) && which('update-locale'))
    await runChecked(context, ['update-locale']);
  await editLines(context, settingsFile(context), (lines) =>
    lines.some((line) => LANG_LINE.test(line))
      ? lines.map((line) => (LANG_LINE.test(line) ? wanted : line))
      : [...lines, wanted],
  );
}

async function enableAndGenerate(context: Context, given: string): Promise<string> {
  const entry = (await readLines(SUPPORTED)).map((line) => line.trim()).find((line) => normal(line) === normal(given));
  if (!entry) throw new ExecutionError(`Failed to generate locale ${given}: ${SUPPORTED} does not list it`);
  const enable = (lines: string[]): string[] => {
    if (lines.some((line) => line.trim() === entry)) return lines;
    const disabled = lines.findIndex((line) => line.replace(/^\s*#/, '').trim() === entry);
    return disabled < 0 ? [...lines, entry] : lines.with(disabled, entry);
  };
  return withLock(context, 'locale', async () => {
    await editLines(context, GENERATED, enable);
    // Otherwise it removes every locale first, and those that were made in another way are lost.
    return runChecked(context, ['locale-gen', ...(isDebian(context) ? ['--keep-existing'] : [])]);
  });
}

function compile(context: Context, given: string): Promise<string> {
  const [name = '', charmap = /\.([^@]+)/.exec(name)?.[1] ?? 'UTF-8'] = given.split(' ');
  const source = name.replace(/\.[^@]+/, '');
  return runChecked(context, ['localedef', '-i', source, '-f', charmap.replace(/^utf-?8$/i, 'UTF-8'), name]);
}

/** Gives what the generator printed. */
export async function generate(context: Context, name: string): Promise<string> {
  const output = await (which('locale-gen') ? enableAndGenerate : compile)(context, name);
  if (await isAvailable(context, name)) return output;
  throw new ExecutionError(`Failed to generate locale ${name}: ${output.trim()}`);
}
