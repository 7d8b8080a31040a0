import { isDict, str, type Value } from '@brine/value';

/** The requisites that put one state after another, in the order in which they pull their targets forward. */
export const ORDERING_REQUISITES = [
  'require',
  'require_any',
  'watch',
  'watch_any',
  'prereq',
  'onfail',
  'onfail_any',
  'onchanges',
  'onchanges_any',
  'onfail_all',
] as const;
export type Requisite = (typeof ORDERING_REQUISITES)[number];

/** `extend` adds to these, where it replaces any other argument. */
export const DIRECT_REQUISITES: ReadonlySet<Value> = new Set([...ORDERING_REQUISITES, 'prerequired', 'listen']);

/** Those that have an `_in` form which the compiler turns around. */
export const REVERSIBLE_REQUISITES = ['require', 'watch', 'prereq', 'onfail', 'onchanges'] as const;

/** What the engine takes from every state. A function gets one of these only if it declares it. */
export const GLOBAL_ARGUMENTS: ReadonlySet<string> = new Set([
  ...ORDERING_REQUISITES,
  ...REVERSIBLE_REQUISITES.map((requisite) => `${requisite}_in`),
  ...['prerequired', 'listen', 'listen_in', 'use', 'use_in', 'onfail_stop'],
  ...['names', 'order', 'failhard', 'parallel', 'retry', 'fire_event', 'no_log'],
  ...['unless', 'onlyif', 'creates', 'check_cmd', 'cmd_opts_exclude'],
  ...['runas', 'runas_password', 'umask', 'saltenv'],
  ...['reload_modules', 'force_reload_modules', 'reload_grains', 'reload_pillar'],
  ...['aggregate', 'provider', 'beacon', 'beacon_data'],
]);

/** What a requisite points at. `kind` is a state module, `sls`, or `id` for any module. */
export interface Reference {
  kind: string;
  target: string;
}

/** The entries of a requisite. One without a target, as a template leaves it, points at nothing. */
export function referencesIn(requisite: Value | undefined): Reference[] {
  return [requisite ?? null].flat().flatMap((entry) => {
    const pairs: [Value, Value][] = isDict(entry) ? [...entry] : [['id', entry]];
    return pairs.flatMap(([kind, target]) =>
      target === null ? [] : [{ kind: str(kind).replace(/\..*/s, ''), target: str(target) }],
    );
  });
}

export function describeReference(requisite: Value, { kind, target }: Reference): string {
  return `Referenced state does not exist for requisite [${requisite}: (${kind}: ${target})]`;
}
