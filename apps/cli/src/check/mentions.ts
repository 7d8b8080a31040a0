// The names that a file uses, read from its text. That needs no grains and no pillar, and misses a computed name.
import { type Entry, outlineOf, splitJinja } from './outline.ts';

export type MentionKind =
  | 'state'
  | 'argument'
  | 'function'
  | 'runner'
  | 'wheel'
  | 'renderer'
  | 'beacon'
  | 'returner'
  | 'engine'
  | 'ext_pillar'
  | 'import'
  | 'package'
  | 'platform';

export interface Mention {
  kind: MentionKind;
  name: string;
  line: number;
  /** For an argument, whose name is `module.function:argument`, its value as written. */
  value?: string;
}

/** The packages that Brine's conflict with or that need one of those, and the states that would bring them back. */
export const SALT_PACKAGE = /^salt(-(common|master|minion|api|proxy|ssh|syndic|cloud))?$/;
export const INSTALLS = /^pkg\.(installed|latest)$/;

const FUNCTION = /^[a-z_]\w*\.[a-z_]\w*$/i;
const WORD = /^\w+$/;
const REACTION = /^(local|cmd|caller|runner|wheel)\.(\w+\.\w+)$/;
const RUNNER_CALL = /\b(?:saltutil|publish)\.runner(?:["']\s*\])?\(\s*(?:(?:name|fun)\s*=\s*)?["'](\w+\.\w+)["']/g;
const OTHER_SYSTEM = /\b(?:os|os_family|kernel)\W{1,12}(Windows|Darwin|MacOS|\w{3,4}BSD|SunOS|Solaris|SmartOS|AIX)\b/g;

const IN_JINJA: [MentionKind, RegExp][] = [
  ['function', /(?<![\w.])salt\[\s*["'](\w+\.\w+)["']\s*\]/g],
  ['function', /(?<![\w."'/-])salt\.(\w+\.\w+)\s*\(/g],
  ['runner', RUNNER_CALL],
  ['platform', OTHER_SYSTEM],
];
const IN_PYTHON: [MentionKind, RegExp][] = [
  ['function', /\b__salt__\[\s*["'](\w+\.\w+)["']\s*\]/g],
  ['state', /\b__states__\[\s*["'](\w+\.\w+)["']\s*\]/g],
  ['runner', RUNNER_CALL],
  // One that is indented is most often tried, with another to fall back on.
  ['import', /^(?:import|from) +(salt\.[\w.]+)/g],
];
const IN_YAML: [MentionKind, RegExp][] = [
  ['function', /__slot__:salt:(\w+\.\w+)\(/g],
  ['platform', OTHER_SYSTEM],
];

function* matches(text: string, patterns: [MentionKind, RegExp][]): Generator<Mention> {
  for (const [index, line] of text.split('\n').entries()) {
    for (const [kind, pattern] of patterns) {
      for (const [, name = ''] of line.matchAll(pattern)) yield { kind, name, line: index + 1 };
    }
  }
}

function* named(kind: MentionKind, shape: RegExp, name: string, { line }: Entry): Generator<Mention> {
  if (shape.test(name)) yield { kind, name, line };
}

const childOf = ({ below }: Entry, key: string): Entry | undefined => below.find((child) => child.key === key);

/** The words of `a, b`, of `[a, b]`, or of a list below. */
function* eachNamed(kind: MentionKind, entry: Entry): Generator<Mention> {
  for (const item of [entry, ...entry.below]) {
    for (const name of item.value.split(/[\s,[\]'"]+/)) yield* named(kind, WORD, name, item);
  }
}

/** A list of packages takes the place of the state's name. */
function* saltPackagesIn(declaration: Entry, subject: readonly [string, Entry]): Generator<Mention> {
  const list = declaration.below.find(({ key }) => ['pkgs', 'names', 'sources'].includes(key));
  if (!list) return yield* named('package', SALT_PACKAGE, ...subject);
  for (const name of list.value.split(/[\s,[\]'"]+/)) yield* named('package', SALT_PACKAGE, name, list);
  for (const item of list.below) yield* named('package', SALT_PACKAGE, item.key || item.value, item);
}

function* inState(name: string, declaration: Entry, id: Entry): Generator<Mention> {
  yield* named('state', FUNCTION, name, declaration);
  const subject = childOf(declaration, 'name');
  const callee = [subject?.value ?? id.key, subject ?? id] as const;
  if (INSTALLS.test(name)) yield* saltPackagesIn(declaration, callee);
  if (name === 'salt.runner') yield* named('runner', FUNCTION, ...callee);
  if (name === 'salt.wheel') yield* named('wheel', FUNCTION, ...callee);
  if (name === 'salt.function') yield* named('function', FUNCTION, ...callee);
  if (name === 'beacon.present') {
    yield* named('beacon', WORD, childOf(declaration, 'beacon_module')?.value ?? callee[0], callee[1]);
  }
  if (/^module\.(run|wait|watch)$/.test(name)) {
    const calls = declaration.below.filter(({ key, value }) => (key || value).includes('.'));
    for (const call of calls) yield* named('function', FUNCTION, (call.key || call.value).replace(/:.*/, ''), call);
    if (calls.length === 0) yield* named('function', FUNCTION, ...callee);
  }
  for (const argument of declaration.below) {
    const { key, value, line } = argument;
    if (WORD.test(key) && FUNCTION.test(name)) yield { kind: 'argument', name: `${name}:${key}`, value, line };
    if (key === 'template' && /^(cheetah|genshi|mako|wempy)$/.test(value))
      yield { kind: 'renderer', name: value, line };
    if (key === 'function' && name === 'schedule.present') yield* named('function', FUNCTION, value, argument);
    if (key === 'returner' || key === 'ret') yield* eachNamed('returner', argument);
    if (key !== 'onlyif' && key !== 'unless') continue;
    for (const test of argument.below) if (test.key === 'fun') yield* named('function', FUNCTION, test.value, test);
  }
}

function* inStates(ids: Entry[]): Generator<Mention> {
  for (const id of ids) {
    if (id.key === 'extend') yield* inStates(id.below);
    if (id.isItem || ['', 'extend', 'include', 'exclude'].includes(id.key)) continue;
    yield* inState(id.value, { ...id, below: [] }, id);
    for (const declaration of id.below) {
      const { key, value, isItem, line, below } = declaration;
      // Anything else is data, as in a file that another imports.
      if (isItem || (key && !/^(\[.*|\{\})?$/.test(value)) || below.some((argument) => !argument.isItem)) continue;
      const [, client = '', called = ''] = REACTION.exec(key || value) ?? [];
      const fun = key.includes('.') ? undefined : below.find((item) => !item.key && WORD.test(item.value));
      if (called) yield { kind: client === 'runner' || client === 'wheel' ? client : 'function', name: called, line };
      else yield* inState(fun ? `${key}.${fun.value}` : key || value, declaration, id);
    }
  }
}

/** `scheduled` is what a schedule calls there. Pillar often has these sections deeper down, for a formula. */
function* inSettings(entries: Entry[], scheduled: MentionKind): Generator<Mention> {
  for (const section of entries) {
    for (const entry of section.below) {
      const { key } = entry;
      if (section.key === 'ext_pillar' && entry.isItem) yield* named('ext_pillar', WORD, key, entry);
      if (section.key === 'beacons' && key !== 'enabled') {
        yield* named('beacon', WORD, childOf(entry, 'beacon_module')?.value ?? key, entry);
      }
      if (section.key === 'mine_functions') {
        const call = childOf(entry, 'mine_function');
        yield* named('function', FUNCTION, call?.value ?? key, call ?? entry);
      }
      if (section.key !== 'schedule') continue;
      const call = childOf(entry, 'function');
      const returner = childOf(entry, 'returner');
      if (call) yield* named(scheduled, FUNCTION, call.value, call);
      if (call && returner) yield* eachNamed('returner', returner);
    }
    yield* inSettings(section.below, scheduled);
  }
}

/** `pipeline` is a `#!` line, or the `renderer` option. */
function* renderersIn(pipeline: string): Generator<Mention> {
  for (const part of pipeline.replace(/^\s*(yaml|json)_(\w+)\s*$/, '$2|$1').split('|')) {
    const [name] = /\w+/.exec(part) ?? [];
    if (name) yield { kind: 'renderer', name, line: 1 };
  }
}

export const mentionsInPython = (text: string): Mention[] => [...matches(text.replace(/^[ \t]*#.*/gm, ''), IN_PYTHON)];

export const mentionsInTemplate = (text: string): Mention[] => [...matches(splitJinja(text).code, IN_JINJA)];

/** `holds` is `states` for reactions and orchestrations too. */
export function mentionsInSls(source: string, holds: 'states' | 'data'): Mention[] {
  const pipeline = /^#!(?!\/)(.*)/.exec(source)?.[1] ?? '';
  const renderers = [...renderersIn(pipeline)];
  if (/^\s*py/.test(pipeline)) return [...renderers, ...mentionsInPython(source)];
  const { text, code } = splitJinja(source);
  const outline = outlineOf(text);
  const inOutline = [...(holds === 'states' ? inStates(outline) : inSettings(outline, 'function'))];
  // A file that tells the two kinds of minion apart may install Salt on Salt's. Only a render shows whether it does.
  const knowsBrine = code.includes('brineversion');
  return [
    ...renderers,
    ...matches(code, IN_JINJA),
    ...matches(text.replace(/^[ \t]*#.*/gm, ''), IN_YAML),
    ...inOutline.filter(({ kind }) => !(knowsBrine && kind === 'package')),
  ];
}

const JOB_CACHES = ['master_job_cache', 'ext_job_cache'];
const RETURNER_OPTIONS = ['return', 'schedule_returner', ...JOB_CACHES, 'multi_returner', 'event_return'];

/** `yaml` holds one option of a daemon. */
export function mentionsInOption(yaml: string, role: 'master' | 'minion'): Mention[] {
  const outline = outlineOf(yaml);
  const [option] = outline;
  if (option?.key === 'renderer') return [...renderersIn(option.value)];
  if (option?.key === 'engines') {
    return option.below.flatMap((entry) => [
      ...named('engine', WORD, childOf(entry, 'engine_module')?.value ?? (entry.key || entry.value), entry),
    ]);
  }
  if (option && RETURNER_OPTIONS.includes(option.key)) {
    const own = JOB_CACHES.includes(option.key) ? ['local_cache', 'multi_returner'] : ['local_cache'];
    return [...eachNamed('returner', option)].filter(({ name }) => !own.includes(name));
  }
  return [...inSettings(outline, role === 'master' ? 'runner' : 'function')];
}
