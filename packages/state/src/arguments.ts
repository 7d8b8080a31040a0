import { ArgumentError, type Params, type StateFunction } from '@brine/sdk';
import { Dict, deepCopy, didYouMean, isDict, nearest, str, truthy, type Value } from '@brine/value';
import { GLOBAL_ARGUMENTS } from './keywords.ts';

/** Salt's names for what a state uses anyway: the package manager, init system and tools of its machine. */
const NATIVE_PROVIDERS: ReadonlySet<Value> = new Set([
  ...['pkg', 'apt', 'aptpkg', 'yum', 'yumpkg', 'dnf'],
  ...['service', 'systemd', 'systemd_service', 'linux_service', 'debian_service', 'rh_service'],
  ...['cmd', 'cmdmod', 'user', 'useradd', 'group', 'groupadd', 'shadow', 'linux_shadow', 'sysctl', 'linux_sysctl'],
]);

/** Another provider, such as pip for `pkg`, would act on something else of the same name. */
function checkProvider(given: Value | undefined): void {
  const named = [given ?? []].flat().flatMap((entry) => (isDict(entry) ? [...entry.values()] : [entry]));
  const foreign = named.find((provider) => truthy(provider) && !NATIVE_PROVIDERS.has(provider));
  if (foreign === undefined) return;
  throw new ArgumentError(
    `The provider '${str(foreign)}' is not supported by Brine: a state uses the provider of the machine that it runs on`,
  );
}

interface Signature {
  declared: ReadonlySet<string>;
  takesAnyKeyword: boolean;
}

const signatures = new WeakMap<Params, Signature>();

function signatureOf(params: Params): Signature {
  let signature = signatures.get(params);
  if (!signature) {
    const named = Object.entries(params).filter(([, { shape }]) => shape.role !== 'keywords');
    const declared = new Set(named.flatMap(([name, { shape }]) => [name, ...(shape.aliases ?? [])]));
    signature = { declared, takesAnyKeyword: named.length < Object.keys(params).length };
    signatures.set(params, signature);
  }
  return signature;
}

export function declares(params: Params, name: string): boolean {
  return signatureOf(params).declared.has(name);
}

/** A function that takes any keyword may well mean it, so only a likely slip is pointed out. */
function warningFor(owner: string, name: string, { declared, takesAnyKeyword }: Signature): string[] {
  const known = [...declared, ...GLOBAL_ARGUMENTS];
  if (!takesAnyKeyword) return [`${owner} has no argument '${name}'.${didYouMean(name, known)}`];
  const meant = nearest(
    name,
    known.filter((candidate) => candidate.startsWith(name.slice(0, 2).toLowerCase())),
  );
  return meant ? [`'${name}' is not one of the arguments of ${owner} itself. Did you mean '${meant}'?`] : [];
}

/** A copy of the arguments that are the function's, and a warning for each that it does not know. */
export function ownArguments(
  owner: string,
  { params }: StateFunction,
  low: Dict,
): { keywords: Dict; warnings: string[] } {
  const signature = signatureOf(params);
  if (!signature.declared.has('provider')) checkProvider(low.get('provider'));
  const keywords = new Dict();
  const warnings: string[] = [];
  for (const [key, value] of low) {
    const name = str(key);
    if (name === 'state' || name === 'fun' || name.startsWith('__')) continue;
    if (!signature.declared.has(name)) {
      if (GLOBAL_ARGUMENTS.has(name)) continue;
      if (name !== 'name') warnings.push(...warningFor(owner, name, signature));
    }
    keywords.set(key, deepCopy(value));
  }
  return { keywords, warnings };
}

export function readUmask(value: Value | undefined): number | undefined {
  if (value === undefined || value === null || value === '' || value === false) return undefined;
  if (/^0*[0-7]{1,3}$/.test(str(value))) return Number.parseInt(str(value), 8);
  throw new ArgumentError(`Invalid umask: ${str(value)}. Give an octal mask such as '022'`);
}
