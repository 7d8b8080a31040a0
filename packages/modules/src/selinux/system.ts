// SELinux's mode, booleans and modules.
import { ArgumentError, type Context, ExecutionError, param, runChecked } from '@brine/sdk';
import { str, type Value } from '@brine/value';
import { editText, readTextFile } from '../shared/fs/text.ts';
import { fetchSource } from '../shared/sources/sources.ts';

const CONFIG = '/etc/selinux/config';
const SETTING = /^[ \t]*SELINUX=["']?(\w*).*/m;

export type Mode = 'Enforcing' | 'Permissive' | 'Disabled';

function modeOf(text: string): Mode | undefined {
  if (/^(e|(1|on|true)$)/i.test(text)) return 'Enforcing';
  if (/^(p|(0|off|false)$)/i.test(text)) return 'Permissive';
  return /^d/i.test(text) ? 'Disabled' : undefined;
}

export const modeParam = param.custom('text', '`enforcing`, `permissive` or `disabled`.', (value) => {
  const mode = modeOf(str(value));
  if (!mode) throw new ArgumentError('must be enforcing, permissive or disabled');
  return mode;
});

export function readSwitch(value: Value): 'on' | 'off' {
  if (/^(1|on|yes|true|enabled)$/i.test(str(value))) return 'on';
  if (/^(0|off|no|false|disabled)$/i.test(str(value))) return 'off';
  throw new ArgumentError('must be on or off');
}

export const switchParam = param.custom('boolean', 'On or off.', readSwitch);
export const persist = param.flag('Keep it over a reboot.').default(false);

export const currentMode = async (context: Context): Promise<Mode> =>
  modeOf(await runChecked(context, ['getenforce'])) ?? 'Disabled';

export const configuredMode = async (): Promise<Mode | undefined> =>
  modeOf(SETTING.exec((await readTextFile(CONFIG)).text)?.[1] ?? '');

/** Only a reboot switches SELinux on or off. Until then, `Disabled` is permissive. */
export async function setMode(context: Context, mode: Mode): Promise<Mode> {
  if (!(await readTextFile(CONFIG)).exists) throw new ExecutionError(`${CONFIG} does not exist`);
  if ((await currentMode(context)) !== 'Disabled')
    await runChecked(context, ['setenforce', mode === 'Enforcing' ? '1' : '0']);
  const line = `SELINUX=${mode.toLowerCase()}`;
  await editText(context, CONFIG, (text) => (SETTING.test(text) ? text.replace(SETTING, line) : `${line}\n${text}`));
  return currentMode(context);
}

export async function listBooleans(
  context: Context,
): Promise<Map<string, { State: string; Default: string; Description: string }>> {
  const rows = (await runChecked(context, ['semanage', 'boolean', '--list'])).matchAll(
    /^(\S+) +\((\w+) *, *(\w+)\) *(.*)/gm,
  );
  return new Map(
    Array.from(rows, ([, name = '', State = '', Default = '', Description = '']) => [
      name,
      { State, Default, Description },
    ]),
  );
}

export async function setBooleans(context: Context, values: [string, string][], persistent: boolean): Promise<true> {
  await runChecked(context, [
    'setsebool',
    ...(persistent ? ['-P'] : []),
    '--',
    ...values.map((pair) => pair.join('=')),
  ]);
  return true;
}

/** semodule has listed no versions since 2.4. A module may be there at several priorities. */
export async function listModules(context: Context): Promise<Map<string, { Enabled: boolean; Version: null }>> {
  const rows = (await runChecked(context, ['semodule', '--list-modules=full'])).matchAll(
    /^\d+ +(\S+) +\S+ *(disabled)?/gm,
  );
  return new Map(Array.from(rows, ([, name = '', disabled]) => [name, { Enabled: !disabled, Version: null }]));
}

export async function semodule(
  context: Context,
  verb: 'enable' | 'disable' | 'remove' | 'install',
  module: string,
): Promise<true> {
  const target = verb === 'install' ? await fetchSource(context, module) : module;
  await runChecked(context, ['semodule', `--${verb}=${target}`]);
  return true;
}
