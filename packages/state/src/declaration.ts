import { Dict, isDict, str, typeName, type Value } from '@brine/value';
import { DIRECT_REQUISITES } from './keywords.ts';

/** Where SLS data came from. */
export interface Origin {
  sls: string | undefined;
  saltenv: string | undefined;
  /** The SLS that included it, the one that included that, and so on. */
  includedFrom: string[];
  locate(keys: Value[]): string | undefined;
}

/** One ID, with what each of its state modules is given: the function's name, and mappings of arguments. */
export interface Declaration {
  id: string;
  origin: Origin;
  modules: Map<string, Value[]>;
  /** For the results of its states. */
  warnings: string[];
  /** For messages: the place of the ID, or of one of its arguments, and how its file came to be read. */
  where(module?: string, argument?: string): string;
}

export function describePlace({ sls, saltenv, includedFrom, locate }: Origin, keys: Value[]): string {
  const file = sls === undefined ? 'the given data' : `SLS '${saltenv ?? 'base'}:${sls}'`;
  const details = [locate(keys), ...includedFrom.map((includer) => `included by '${includer}'`)].filter(Boolean);
  return details.length > 0 ? `${file} (${details.join(', ')})` : file;
}

export const slsOf = ({ sls }: Pick<Origin, 'sls'>): string => sls ?? '<template-str>';

/** Scripts match on Salt's words for a problem, so those come first and unbroken, and the place follows. */
export function withPlace(problem: string, place: string): string {
  return `${problem}${/[.?]$/.test(problem) ? '' : '.'} See ${place}.`;
}

export function hasArgument(items: readonly Value[], name: Value): boolean {
  return items.some((item) => isDict(item) && item.has(name));
}

/** Each argument with its value, in the order written. */
export function argumentsOf(items: readonly Value[]): [Value, Value][] {
  return items.flatMap((item) => (isDict(item) ? [...item] : []));
}

export function asItem(name: Value, value: Value): Dict {
  return Dict.ordered([[name, value]]);
}

const moduleOf = (key: Value): string => str(key).split('.', 1).join('');

function pathWithin(body: Value, module: string | undefined, argument: string | undefined): Value[] {
  const [key, items] = (isDict(body) && [...body].find(([written]) => moduleOf(written) === module)) || [];
  if (key === undefined) return [];
  const index = Array.isArray(items) ? items.findIndex((item) => isDict(item) && item.has(argument ?? null)) : -1;
  return index === -1 ? [key] : [key, index];
}

/** Salt checks the form of these alone. Under the others it lets pass an empty value, and `module.function` as a type. */
const CHECKED_REQUISITES: ReadonlySet<Value> = new Set(['require', 'watch', 'prereq', 'onchanges']);

/** Whom a problem is about. */
interface Subject {
  id: string;
  sls: string;
}

function requisiteProblem({ id, sls }: Subject, name: Value, entry: Value): string | undefined {
  if (typeof entry === 'string') return undefined;
  if (!isDict(entry) || entry.size === 0) {
    const advice = `Write each entry of ${name} as '- MODULE: ID' or '- ID'`;
    return `Requisite declaration ${str(entry)} in SLS ${sls} is not formed as a single key dictionary. ${advice}`;
  }
  for (const [kind, target] of entry) {
    if (str(kind).includes('.') && CHECKED_REQUISITES.has(name)) {
      const advice = `Requisite types must not contain dots, did you mean '${moduleOf(kind)}'?`;
      return `Invalid requisite type '${kind}' in state '${id}', in SLS '${sls}'. ${advice}`;
    }
    if (target !== null && typeof target !== 'string') {
      const advice = `Under ${name} of '${id}', '${kind}' must be followed by text, not by type ${typeName(target)}`;
      return `Illegal requisite "${str(target)}" in SLS "${sls}", please check your syntax. ${advice}`;
    }
  }
  return undefined;
}

function isNamesEntry(entry: Value): boolean {
  if (!isDict(entry)) return !Array.isArray(entry);
  const [own] = entry.values();
  return entry.size === 1 && (own === null || (Array.isArray(own) && own.every(isDict)));
}

function argumentProblem(subject: Subject, name: Value, value: Value): string | undefined {
  const place = `in state '${subject.id}' in SLS '${subject.sls}'`;
  if (name === 'names') {
    if (!Array.isArray(value)) return `The 'names' argument ${place} needs to be formed as a list`;
    if (value.every(isNamesEntry)) return undefined;
    return `The 'names' argument ${place} has an entry that is no name, or no name with a list under it`;
  }
  if (!DIRECT_REQUISITES.has(name) || (value === null && !CHECKED_REQUISITES.has(name))) return undefined;
  if (!Array.isArray(value)) return `The ${name} statement ${place} needs to be formed as a list`;
  return value.map((entry) => requisiteProblem(subject, name, entry)).find(Boolean);
}

function functionProblem({ id, sls }: Subject, items: Value[], isExtension: boolean): string | undefined {
  const functions = items.filter((item) => typeof item === 'string');
  const spaced = functions.find((name) => /\s/.test(name.trim()));
  if (spaced) {
    return `The function "${spaced}" in state "${id}" in SLS "${sls}" has whitespace. Is it an argument that lacks its ':'?`;
  }
  const place = `in state '${id}' in SLS '${sls}'`;
  if (functions.length > 1) return `Too many functions declared ${place}. Choose one of: ${functions.join(', ')}`;
  return functions.length === 0 && !isExtension ? `No function declared ${place}` : undefined;
}

/** Takes what the body says of itself, as the high data of `state.show_sls` does. */
function originOf(body: Dict, origin: Origin): Origin {
  const [sls, saltenv] = ['__sls__', '__env__'].map((key) => (body.has(key) ? str(body.get(key) ?? '') : undefined));
  const includedFrom = body.get('__sls_included_from__');
  return {
    locate: origin.locate,
    sls: sls ?? origin.sls,
    saltenv: saltenv ?? origin.saltenv,
    includedFrom: Array.isArray(includedFrom) ? includedFrom.map(str) : origin.includedFrom,
  };
}

/** Reads the ID at `path`, which ends in the ID. It copies what it keeps, down to the lists of arguments. */
export function readDeclaration(path: Value[], written: Value, origin: Origin, problems: string[]): Declaration {
  const id = path.at(-1) ?? null;
  const body = typeof written === 'string' && written.includes('.') ? asItem(written, []) : written;
  const declaration: Declaration = {
    id: str(id),
    origin: isDict(body) ? originOf(body, origin) : origin,
    modules: new Map(),
    warnings: [],
    where: (module, argument) => describePlace(declaration.origin, [...path, ...pathWithin(written, module, argument)]),
  };
  const subject = { id: str(id), sls: slsOf(declaration.origin) };
  const named = `'${subject.id}' in SLS '${subject.sls}'`;
  const complain = (problem: string | undefined, module?: string, argument?: string): void => {
    if (problem) problems.push(withPlace(problem, declaration.where(module, argument)));
  };
  if (typeof id !== 'string')
    complain(`ID ${named} is not formed as a string, but is a ${typeName(id)}. Put it in quotes`);
  if (!isDict(body)) {
    complain(`ID ${subject.id} in SLS ${subject.sls} is not a dictionary`);
    return declaration;
  }

  // Salt numbers the modules written as `module.function` after the others.
  const entries = Array.from(body, ([key, items]) => ({ key: str(key), items }))
    .filter(({ key }) => !key.startsWith('_'))
    .sort((a, b) => Number(a.key.includes('.')) - Number(b.key.includes('.')));
  for (const { key, items } of entries) {
    const [module = key, functionName] = key.split('.');
    if (items === null) {
      complain(
        `ID ${named} contains a short declaration (${key}) with a trailing colon. Without arguments, omit it`,
        module,
      );
    } else if (!Array.isArray(items)) {
      complain(`State ${named} is not formed as a list: start each argument of ${key} with '- '`, module);
    } else if ((key === 'require' || key === 'watch') && !items.some((item) => typeof item === 'string')) {
      // Indented too little, it is no argument of any state. Salt passes over it.
      declaration.warnings.push(`'${key}' has no effect where it stands. Indent it under the state, as '- ${key}:'.`);
    } else if (declaration.modules.has(module)) {
      complain(
        `ID ${named} contains multiple state declarations of the same type (${module}). Give each its own ID`,
        module,
      );
    } else {
      const all = functionName === undefined ? [...items] : [...items, functionName];
      declaration.modules.set(module, all);
      complain(functionProblem(subject, all, path.length > 1), module);
      for (const [name, value] of argumentsOf(all)) complain(argumentProblem(subject, name, value), module, str(name));
    }
  }
  return declaration;
}

/** A declaration as Salt's high data. */
export function showDeclaration({ modules, origin }: Declaration): Dict {
  const body = Dict.ordered(modules);
  if (origin.sls !== undefined) body.set('__sls__', origin.sls);
  if (origin.saltenv !== undefined) body.set('__env__', origin.saltenv);
  if (origin.includedFrom.length > 0) body.set('__sls_included_from__', [...origin.includedFrom]);
  return body;
}
