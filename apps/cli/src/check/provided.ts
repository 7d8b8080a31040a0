// Whether a name that a site uses would be found after the move. Each list is the one that the daemons look in.
import { hasSaltHelper } from '@brine/extensions';
import { SALT_NAMES } from '@brine/extensions/salt-names';
import { BUILT_IN_BEACONS } from '@brine/modules/beacons';
import { RETURNER_NAMES } from '@brine/modules/returners';
import { ownRenderers } from '@brine/render';
import { EXT_PILLAR_NAMES } from '@brine/render/ext-pillar';
import type { LibraryKind } from '@brine/sdk';
import { BrineError, nearest } from '@brine/value';
import { resolvePlain } from '@brine/value/yaml';
import { checkRegistries, ownModules } from './blocked-functions.ts';
import masterNames from './master-names.json' with { type: 'json' };
import type { Mention } from './mentions.ts';
import { NO_LIBRARY } from './salt-library.ts';
import type { Site } from './site.ts';

/**
 * How it stands with something that Brine lacks.
 * `covered`: the site's `salt_python` has it. `coverable`: one could. `lacking`: none could.
 * `stays`: it concerns hosts that keep Salt's minion. `foreign`: Salt's releases do not have it either.
 * `misspelt`: nor do they, and it is near a name of Brine's. `displaces`: it is a package of Salt's.
 */
export type Standing = 'displaces' | 'lacking' | 'coverable' | 'foreign' | 'misspelt' | 'covered' | 'stays';

export type Judge = (mention: Mention) => Promise<Standing | undefined>;

const BUILT_IN: Partial<Record<LibraryKind, readonly string[]>> = {
  renderers: ownRenderers(),
  beacons: BUILT_IN_BEACONS,
  returners: RETURNER_NAMES,
  pillar: EXT_PILLAR_NAMES,
};

const moduleOf = (name: string): string => name.replace(/\..*/, '');

export async function judgeFor({ code, library }: Site): Promise<Judge> {
  const { functions, states } = await checkRegistries(code, false, NO_LIBRARY);
  const trees = new Map<string, Promise<Map<string, string>>>();

  async function isOwn(kind: LibraryKind | 'runners' | 'engines', module: string): Promise<boolean> {
    const inTree = trees.get(kind) ?? ownModules(code, kind);
    trees.set(kind, inTree);
    return (await inTree).has(module);
  }

  function inSalt(kind: LibraryKind, name: string): Standing | undefined {
    const [module = '', member] = name.split('.');
    const installed = library?.[kind].get(module);
    const released = Object.hasOwn(SALT_NAMES[kind], module) ? SALT_NAMES[kind][module] : undefined;
    const isReleased = released && (!member || released.functions?.split(' ').includes(member));
    if (isReleased && released.absent) return released.absent === 'system' ? 'stays' : 'lacking';
    if (installed && (!member || installed.includes(member))) return 'covered';
    return isReleased ? 'coverable' : undefined;
  }

  async function ofMember(kind: 'modules' | 'states', name: string): Promise<Standing | undefined> {
    const [module = '', member = ''] = name.split('.');
    const registry = kind === 'modules' ? functions : states;
    const found = await registry.module(module);
    if (found && Object.hasOwn(found.functions, member)) return undefined;
    // Some of Salt's modules make their functions as they load, and no list has those.
    const standing = inSalt(kind, name) ?? (found ? undefined : inSalt(kind, module));
    const isSlip = found ? nearest(member, Object.keys(found.functions)) : nearest(module, registry.moduleNames());
    return standing ?? (isSlip ? 'misspelt' : 'foreign');
  }

  async function ofModule(kind: LibraryKind, name: string): Promise<Standing | undefined> {
    if (BUILT_IN[kind]?.includes(name) || (await isOwn(kind, name))) return undefined;
    return inSalt(kind, name) ?? 'foreign';
  }

  async function ofArgument({ name, value = '' }: Mention): Promise<Standing | undefined> {
    const [module = '', fun = '', argument = ''] = name.split(/[.:]/);
    const shape = (await states.module(module))?.functions[fun]?.params?.[argument]?.shape;
    if (shape?.role !== 'unsupported') return undefined;
    if (argument.startsWith('win_')) return 'stays';
    try {
      // What is on the lines below is a list or a mapping, which asks for something.
      shape.read(value === '' ? true : resolvePlain(value));
      return undefined;
    } catch (error) {
      if (error instanceof BrineError) return 'lacking';
      throw error;
    }
  }

  return async (mention) => {
    const { kind, name } = mention;
    switch (kind) {
      case 'state':
        return ofMember('states', name);
      case 'function':
        return ofMember('modules', name);
      case 'argument':
        return ofArgument(mention);
      case 'renderer':
      case 'beacon':
      case 'returner':
        return ofModule(`${kind}s`, name);
      case 'ext_pillar':
        return ofModule('pillar', name);
      case 'runner':
        return masterNames.runners.includes(name) || (await isOwn('runners', moduleOf(name))) ? undefined : 'lacking';
      case 'engine':
        return (await isOwn('engines', name)) ? undefined : 'lacking';
      case 'wheel':
        return masterNames.wheel.includes(name) ? undefined : 'lacking';
      case 'import':
        return hasSaltHelper(name) ? undefined : library ? 'covered' : 'coverable';
      case 'package':
        return 'displaces';
      case 'platform':
        return 'stays';
    }
  };
}
