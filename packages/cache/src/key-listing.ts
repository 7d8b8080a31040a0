import { Dict } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';
import type { KeyState, ListedKey } from './key-ring.ts';

/** Salt's names for the sections, in its order. */
export const KEY_SECTIONS: Record<KeyState, string> = {
  accepted: 'minions',
  pending: 'minions_pre',
  rejected: 'minions_rejected',
  denied: 'minions_denied',
};
export const KEY_STATES = Object.keys(KEY_SECTIONS) as KeyState[];

/** The states that a word such as `all`, `acc` or `unaccepted` stands for. */
export function keyStatesNamed(word: string): KeyState[] | undefined {
  if (word === 'all') return KEY_STATES;
  const state =
    word.startsWith('pre') || word.startsWith('un')
      ? 'pending'
      : KEY_STATES.find((name) => name.startsWith(word.slice(0, 3)));
  return state && word.length >= 2 ? [state] : undefined;
}

/** `patterns` are globs, separated by commas. A pattern that is an id names that id alone, even if it holds a `*`. */
export function selectKeys(keys: ListedKey[], patterns: string, states: readonly KeyState[]): ListedKey[] {
  const ids = new Set(keys.map(({ id }) => id));
  const globs = patterns.split(',').map((pattern) => pattern.trim());
  const fits = (id: string): boolean =>
    globs.some((glob) => (ids.has(glob) && glob !== '*' ? id === glob : matchesGlob(id, glob)));
  return keys.filter(({ id, state }) => states.includes(state) && (patterns === id || fits(id)));
}

/** The ids in each of `states`, or with `show` a mapping from each id. Without `states`, empty sections are left out. */
export function keySections(keys: ListedKey[], states?: readonly KeyState[], show?: (key: Uint8Array) => string): Dict {
  const result = new Dict();
  for (const state of states ?? KEY_STATES) {
    const members = keys.filter((key) => key.state === state);
    if (!states && members.length === 0) continue;
    result.set(
      KEY_SECTIONS[state],
      show ? new Dict(members.map(({ id, key }) => [id, show(key)])) : members.map(({ id }) => id),
    );
  }
  return result;
}

/** As `keySections`. A listing of every state also names the minions that wait for an approval, if there are any. */
export function keyListing(keys: ListedKey[], states: readonly KeyState[]): Dict {
  const sections = keySections(keys, states);
  const waiting = states.length > 1 ? keys.filter(({ unapproved }) => unapproved).map(({ id }) => id) : [];
  return waiting.length > 0 ? sections.set('minions_unapproved', waiting) : sections;
}
