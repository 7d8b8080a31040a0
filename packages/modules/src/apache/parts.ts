// The modules, sites and snippets that Debian's and SUSE's scripts switch on and off.
import { type Context, ExecutionError } from '@brine/sdk';
import { requireProgram } from '../shared/commands/prerequisites.ts';
import type { CommandResult } from '../shared/commands/run.ts';
import { runTool } from '../shared/commands/tool.ts';
import { lstatOf } from '../shared/fs/paths.ts';

export type Kind = 'mod' | 'site' | 'conf';

const FOLDERS = { mod: 'mods', site: 'sites', conf: 'conf' };

function checked(name: string): string {
  if (/^-|\/|^$/.test(name)) throw new ExecutionError(`'${name}' is no name of a module, site or snippet`);
  return name;
}

export async function isEnabled(context: Context, kind: Kind, name: string): Promise<boolean> {
  if (kind === 'mod' && context.grains.get('os_family') === 'Suse') {
    return (await context.exec(['a2enmod', '-q', checked(name)])).code === 0;
  }
  const suffix = kind === 'mod' ? '.load' : '.conf';
  const file = /\.(load|conf)$/.test(checked(name)) ? name : name + suffix;
  const files = kind === 'site' && name === 'default' ? [file, `000-${file}`] : [file];
  return files.some((one) => lstatOf(`/etc/apache2/${FOLDERS[kind]}-enabled/${one}`)?.isSymbolicLink());
}

export const toggle = (context: Context, kind: Kind, name: string, on: boolean): Promise<CommandResult> =>
  runTool(context, [requireProgram(`a2${on ? 'en' : 'dis'}${kind}`), checked(name)], {});
