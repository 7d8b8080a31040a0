// What released Salt has, so that a message can tell a typo from something that Brine lacks.
import type { LibraryKind } from '@brine/sdk';
import recorded from './salt-names.json' with { type: 'json' };

export interface SaltModule {
  /** Joined by spaces. Only execution and state modules list them. */
  functions?: string;
  /** It is a part of Salt's engine, or is for another system than Linux. */
  absent?: 'engine' | 'system';
}

export const SALT_NAMES = recorded as Record<LibraryKind, Record<string, SaltModule>>;

/** `name` is that of a module, or of one of its functions. */
function saltModule(kind: LibraryKind, name: string): SaltModule | undefined {
  const [module = '', member] = name.split('.');
  const found = Object.hasOwn(SALT_NAMES[kind], module) ? SALT_NAMES[kind][module] : undefined;
  return member === undefined || found?.functions?.split(' ').includes(member) ? found : undefined;
}

/** What to do about something that Salt has and that was not found. Empty if Salt does not have it either. */
export function adviceOn(kind: LibraryKind, name: string, saltPython: string | undefined): string {
  const found = saltModule(kind, name);
  if (!found) return '';
  if (found.absent === 'system') return ' Salt has it for another system than Linux, so salt_python does not help.';
  if (found.absent === 'engine') return ' Salt has it as a part of its engine, which salt_python does not bring.';
  return saltPython
    ? ` Some releases of Salt have it, but not the one in salt_python (${saltPython}): install its saltext package there.`
    : " Salt has it and Brine does not. To run Salt's, set the option salt_python to a Python that can import Salt.";
}
