import type { Call } from '@brine/cache';
import { Refusal } from '@brine/runtime';
import { traitsOf } from '@brine/sdk';
import { Dict, isDict, str, type Value } from '@brine/value';
import { compileRegex } from '@brine/value/regex';
import type { Roster } from '../../fleet/roster.ts';

/** Who is asking. */
export interface Principal {
  name: string;
  /** From `publisher_acl`, `external_auth` or `peer`. Only the master's own user is unrestricted. */
  rules: Value[] | 'unrestricted';
  /** The back end that the user logged in through. */
  eauth?: string | undefined;
}

export type MasterClientKind = 'runner' | 'wheel';

export const isRestricted = ({ rules }: Principal): boolean => rules !== 'unrestricted';

type Resolver = Pick<Roster, 'resolve'>;

export const describePrincipal = ({ name, eauth }: Principal): string => (eauth ? `${name} (${eauth})` : name);

const deny = ({ name, eauth }: Principal, what: string): Refusal =>
  new Refusal('denied', `${eauth ? 'external_auth' : 'publisher_acl'} does not let ${name} ${what}`);

const listOf = (value: Value | undefined): Value[] => (Array.isArray(value) ? value : value == null ? [] : [value]);

/** Salt anchors these at the start only, so that 'test.ping' would also allow 'test.ping_anything'. */
export const matchesWhole = (pattern: Value, text: Value): boolean =>
  pattern === '*' || compileRegex(str(pattern)).fullMatch(str(text)) !== undefined;

/** The rules of every entry whose pattern fits the name. */
export const rulesFor = (option: Dict, name: string): Value[] =>
  [...option].flatMap(([pattern, rules]) => (matchesWhole(pattern, name) ? rules : []));

/** Where a rule lists arguments, each must match. One that it does not list could override those, so none is allowed. */
function allowsArguments(limits: Value, { args, kwargs }: Call): boolean {
  if (!isDict(limits)) return false;
  const patterns = listOf(limits.get('args'));
  const keywords = limits.get('kwargs') ?? null;
  const fits = (pattern: Value, given: Value | undefined): boolean =>
    pattern === null || (given !== undefined && matchesWhole(pattern, given));
  const named = isDict(keywords) ? [...keywords] : [];
  return (
    args.length <= patterns.length &&
    patterns.every((pattern, index) => fits(pattern, args[index])) &&
    [...kwargs.keys()].every((key) => named.some(([name]) => name === key)) &&
    named.every(([name, pattern]) => fits(pattern, kwargs.get(name)))
  );
}

/** A rule sees a plan's job as it sees `state.apply`: with the SLS names for its argument, and not the plan's id. */
function asRulesSee(call: Call): Call {
  if (!traitsOf(call.fun).followsPlan || call.args.length > 1) return call;
  const mods = listOf(call.kwargs.get('mods')).map(str);
  const kwargs = new Dict([...call.kwargs].filter(([name]) => name !== 'mods' && name !== 'live'));
  return { ...call, args: mods.length > 0 ? [mods.join(',')] : [], kwargs };
}

function allowsCall(rule: Value, call: Call): boolean {
  if (!isDict(rule)) return matchesWhole(rule, call.fun);
  return [...rule].some(([fun, limits]) => matchesWhole(fun, call.fun) && allowsArguments(limits, asRulesSee(call)));
}

/** A rule that starts with @ is about the master's own functions, and any other is about minions'. */
const isForMaster = (key: Value): boolean => str(key).startsWith('@');

/** The one check for jobs: every function must be allowed on every resolved target. What no rule allows is denied. */
export class JobAcl {
  readonly #rules: Principal['rules'];
  readonly #roster: Resolver;
  readonly #resolved = new Map<Value, Set<string>>();

  /** It remembers what the rules' targets resolve to, so it is for one request. */
  constructor({ rules }: Principal, roster: Resolver) {
    this.#rules = rules;
    this.#roster = roster;
  }

  firstDenied(calls: readonly Call[], targets: readonly string[]): Call | undefined {
    const rules = this.#rules;
    if (rules === 'unrestricted') return undefined;
    return calls.find((call) => {
      if (rules.some((rule) => !isDict(rule) && !isForMaster(rule) && allowsCall(rule, call))) return false;
      const allowed = rules
        .flatMap((rule) => (isDict(rule) ? [...rule] : []))
        .filter(
          ([target, functions]) => !isForMaster(target) && listOf(functions).some((rule) => allowsCall(rule, call)),
        )
        .map(([target]) => this.#resolve(target));
      return !(allowed.some((ids) => ids.size > 0) && targets.every((id) => allowed.some((ids) => ids.has(id))));
    });
  }

  /** Those of the minions on which the rules allow some function. */
  reached(ids: string[]): string[] {
    const rules = this.#rules;
    if (rules === 'unrestricted' || rules.some((rule) => !isDict(rule) && !isForMaster(rule))) return ids;
    const covered = rules
      .flatMap((rule) => (isDict(rule) ? [...rule] : []))
      .filter(([target, functions]) => !isForMaster(target) && listOf(functions).length > 0)
      .map(([target]) => this.#resolve(target));
    return ids.filter((id) => covered.some((some) => some.has(id)));
  }

  #resolve(target: Value): Set<string> {
    const ids =
      this.#resolved.get(target) ?? new Set(this.#roster.resolve({ target, targetType: 'compound' }, 'any').matched);
    this.#resolved.set(target, ids);
    return ids;
  }
}

export function checkJob(
  principal: Principal,
  calls: readonly Call[],
  targets: readonly string[],
  roster: Resolver,
): void {
  const denied = new JobAcl(principal, roster).firstDenied(calls, targets);
  if (denied) throw deny(principal, `run ${denied.fun} on these minions`);
}

/** These apply the rules for minions themselves, and do nothing beyond the jobs that those allow. */
const OPEN_RUNNERS = ['plan.create', 'plan.show', 'plan.list', 'plan.apply', 'plan.discard'];

/** `@runner` or `@wheel` allows all of that kind and `@jobs` one module. As a mapping's key, each lists functions. */
export function allowsOnMaster({ rules }: Principal, kind: MasterClientKind, call: Call): boolean {
  if (rules === 'unrestricted' || (kind === 'runner' && OPEN_RUNNERS.includes(call.fun))) return true;
  const [, moduleName, shortName] = /^(\w+)\.(\w+)$/.exec(call.fun) ?? [];
  const names = new Map<Value, string>([`@${kind}`, `@${kind}s`].map((key) => [key, call.fun]));
  if (shortName && !/^(runner|wheel)s?$/.test(moduleName ?? '')) names.set(`@${moduleName}`, shortName);
  // It shows nothing that the `jobs` runners do not.
  if (kind === 'runner' && call.fun === 'history.search' && rules.includes('@jobs')) return true;
  const lists = ([key, functions]: [Value, Value]): boolean => {
    const fun = names.get(key);
    return fun !== undefined && listOf(functions).some((rule) => allowsCall(rule, { ...call, fun }));
  };
  return rules.some((rule) => (isDict(rule) ? [...rule].some(lists) : names.has(rule)));
}

/** Whoever may is the master's administrator, as `salt.cmd` is among them. */
export const allowsEveryRunner = ({ rules }: Principal): boolean =>
  rules === 'unrestricted' || rules.includes('@runner') || rules.includes('@runners');

export function checkOnMaster(principal: Principal, kind: MasterClientKind, call: Call): void {
  if (!allowsOnMaster(principal, kind, call)) throw deny(principal, `run the ${kind} function ${call.fun}`);
}

/** The requests whose handlers apply the rules. Any other is for the master's own user. */
const FOR_DELEGATES = [
  'sudo.declare',
  'job.submit',
  'job.watch',
  'job.read',
  'job.kill',
  'job.steer',
  'job.rollout',
  'runner.run',
  'runner.start',
  'wheel.run',
  'view.read',
  'view.follow',
];
const FOR_LOGINS = [...FOR_DELEGATES, 'events.watch', 'events.hook'];

export function checkRequest(principal: Principal, method: string): void {
  if (isRestricted(principal) && !(principal.eauth ? FOR_LOGINS : FOR_DELEGATES).includes(method))
    throw deny(principal, "do this, which is for the master's own user");
}
