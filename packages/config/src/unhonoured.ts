import { isDict, truthy, type Value } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';
import { ConfigError } from './errors.ts';
import type { OptionTable } from './kinds.ts';
import type { Layers } from './layers.ts';
import { IGNORED_OPTIONS } from './options/ignored.ts';
import { REFUSED_OPTIONS } from './options/refused.ts';
import { LIMITED_OPTIONS, LOST_OPTIONS } from './options/unserved.ts';

const isSdbUri = (value: Value): boolean => typeof value === 'string' && value.startsWith('sdb://');

function holdsSdbUri(value: Value): boolean {
  return isDict(value) || Array.isArray(value) ? [...value.values()].some(holdsSdbUri) : isSdbUri(value);
}

function reasonToIgnore(name: string): string | undefined {
  return Object.entries(IGNORED_OPTIONS).find(([, globs]) => globs.some((glob) => matchesGlob(name, glob)))?.[0];
}

type Side = 'master' | 'minion';

function entryFor<Entry extends { side?: Side }>(
  entries: Record<string, Entry>,
  name: string,
  side: Side,
): Entry | undefined {
  const entry = Object.hasOwn(entries, name) ? entries[name] : undefined;
  return (entry?.side ?? side) === side ? entry : undefined;
}

interface Screened {
  /** What the daemon will run without, though the site counts on it. Each begins with its file and line. */
  unserved: string[];
  /** They name the options that have no effect, and can be done without. */
  notices: string[];
}

/** Throws for an option that must not go unheeded. */
export function screenOptions(layers: Layers, table: OptionTable, side: Side): Screened {
  const unserved: string[] = [];
  const ignored = new Map<string, string[]>();
  for (const [name, value] of layers.values) {
    if (typeof name !== 'string' || value === null) continue;
    const limit = entryFor(LIMITED_OPTIONS, name, side);
    const problem = limit?.problem(value);
    if (problem && limit?.stops?.(value)) throw new ConfigError(`${layers.placeOf(name)}: ${problem}`);
    if (problem) unserved.push(`${layers.placeOf(name)}: ${problem}`);
    if (Object.hasOwn(table, name)) {
      if (!holdsSdbUri(value)) continue;
      throw new ConfigError(
        `${layers.placeOf(name)}: Brine does not look up sdb:// in ${name}. Write the value itself.`,
      );
    }
    const refusal = entryFor(REFUSED_OPTIONS, name, side);
    if (refusal && (refusal.restricts ?? truthy)(value)) {
      throw new ConfigError(
        `${layers.placeOf(name)}: Brine does not honour ${name}, which would ${refusal.would}. ` +
          'Remove it to run without that restriction.',
      );
    }
    const reason = reasonToIgnore(name);
    if (!reason) continue;
    const loss = entryFor(LOST_OPTIONS, name, side);
    if (loss && (loss.asks ?? truthy)(value)) {
      unserved.push(`${layers.placeOf(name)}: Brine does not honour ${name}, so ${loss.so}.`);
    } else ignored.set(reason, [...(ignored.get(reason) ?? []), name]);
  }
  const notices = Array.from(
    ignored,
    ([reason, names]) => `These options have no effect, as ${reason}: ${names.join(', ')}`,
  );
  return { unserved, notices };
}
