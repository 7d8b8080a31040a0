import { Dict, deepCopy, dict, equals, isDict, str, traverse, type Value } from '@brine/value';
import { bindArguments } from './bind.ts';
import { ArgumentError } from './errors.ts';
import { type Args, type Params, param } from './params.ts';

/** What a writer would do to the grains. Working it out changes nothing. */
export interface Edit {
  /** The new value of each top-level grain that is touched. */
  values: Dict;
  /** Grains whose new value is None are deleted. */
  destructive?: boolean;
  refreshPillar?: boolean;
  /** Why nothing is touched, although something was asked for. */
  refusal?: string;
}

export interface Writer<P extends Params = Params> {
  doc: string;
  params: P;
  /** Salt's `grains.set` and those built on it answer as a state does. */
  answersLikeState?: boolean;
  edit(args: Args<P>, grains: Dict): Edit;
}

const defineWriter = <P extends Params>(writer: Writer<P>): Writer<P> => writer;
const refuse = (refusal: string): Edit => ({ values: new Dict(), refusal });
const isCollection = (value: Value | undefined): boolean => Array.isArray(value) || isDict(value);
const FORCE_HINT = "Use 'force=True' to overwrite.";

export const holds = (list: Value[], wanted: Value): boolean => list.some((item) => equals(item, wanted));

/** A path is text, but the key that it names may be a number: `ports:80` means the 80 that is there. */
function keyIn(parent: Dict, step: string): Value {
  return parent.has(step) ? step : ([...parent.keys()].find((key) => str(key) === step) ?? step);
}

/** `parent` with `value` at `step`, or without that step if `value` is undefined. A list holds one-key mappings. */
function withChild(parent: Dict | Value[], step: string, value: Value | undefined): Value {
  if (isDict(parent)) {
    const copy = parent.copy();
    if (value === undefined) copy.delete(keyIn(copy, step));
    else copy.set(keyIn(copy, step), value);
    return copy;
  }
  const names = (item: Value): boolean => item === step || (isDict(item) && item.has(keyIn(item, step)));
  if (parent.some(names)) {
    return parent.flatMap((item) => {
      if (!names(item)) return [item];
      const changed = withChild(isDict(item) ? item : new Dict(), step, value);
      return isDict(changed) && changed.size === 0 ? [] : [changed];
    });
  }
  const replacement = value === undefined ? [] : [value];
  if (/^\d+$/.test(step) && Number(step) < parent.length) return parent.toSpliced(Number(step), 1, ...replacement);
  return [...parent, ...replacement.map((item) => new Dict([[step, item]]))];
}

/** Rebuilds the top-level grain around a new value at `path`. */
function editAt(grains: Dict, path: string[], value: Value | undefined, force: boolean, delimiter: string): Edit {
  const [top = '', ...below] = path;
  const step = below.at(-1);
  if (step === undefined) return { values: new Dict([[top, value ?? null]]), destructive: value === undefined };
  const parentPath = path.slice(0, -1);
  const parentKey = parentPath.join(delimiter);
  const parent = traverse(grains, parentKey, delimiter) ?? new Dict();
  const container = Array.isArray(parent) || isDict(parent) ? parent : undefined;
  if (!container && parent !== step && !force) {
    return refuse(
      `The key '${parentKey}' value is '${str(parent)}', which is different from the provided key '${step}'. ${FORCE_HINT}`,
    );
  }
  return editAt(grains, parentPath, withChild(container ?? new Dict(), step, value), force, delimiter);
}

interface SetRequest {
  key: string;
  val: Value;
  force: boolean;
  destructive: boolean;
  delimiter: string;
}

export function setEdit({ key, val, force, destructive, delimiter }: SetRequest, grains: Dict): Edit {
  const present = traverse(grains, key, delimiter);
  const deleting = val === null && destructive;
  if (present === undefined ? deleting : equals(present, val) && !deleting) return { values: new Dict() };
  if (!force && isCollection(present)) return refuse(`The key '${key}' exists but is a dict or a list. ${FORCE_HINT}`);
  if (!force && isCollection(val) && present !== undefined && present !== null) {
    return refuse(`The key '${key}' exists and the given value is a dict or a list. ${FORCE_HINT}`);
  }
  return editAt(grains, key.split(delimiter), deleting ? undefined : val, force, delimiter);
}

/** Replaces whatever is at `key`. */
export const replaceEdit = (grains: Dict, key: string, value: Value, delimiter: string): Edit =>
  editAt(grains, key.split(delimiter), value, false, delimiter);

/** Changes `grains` in place. */
export function applyEdit(grains: Dict, { values, destructive }: Edit): Dict {
  for (const [name, value] of values) {
    if (value === null && destructive) grains.delete(name);
    else grains.set(name, deepCopy(value));
  }
  return grains;
}

export const delimiter = param.text('What separates the steps of a nested key.').default(':');
export const force = param.flag('Overwrite a list or a mapping, or a plain value with one of those.').default(false);
export const destructive = param.flag('Delete the grain, rather than leave it as None.').default(false);
const key = param.text('The grain, or a path such as `app:roles`.');
const refresh_pillar = param.flag('Render the pillar again with the new grains.').default(true);

export const WRITERS: Record<string, Writer> = {
  setval: defineWriter({
    doc: 'Sets a top-level grain and saves it in the grains file.',
    params: {
      key: param.text('The grain. It is not split into a path.'),
      val: param.value('Its value.'),
      destructive,
      refresh_pillar,
    },
    edit: (args) => ({
      values: new Dict([[args.key, args.val]]),
      destructive: args.destructive,
      refreshPillar: args.refresh_pillar,
    }),
  }),
  setvals: defineWriter({
    doc: 'Sets several top-level grains and saves them in the grains file.',
    params: { grains: param.dict('The grains and their values.'), destructive, refresh_pillar },
    edit: (args) => ({ values: args.grains, destructive: args.destructive, refreshPillar: args.refresh_pillar }),
  }),
  set: defineWriter({
    doc: 'Sets a grain at any depth. It replaces no list or mapping unless forced to.',
    params: { key, val: param.value('The value.').default(''), force, destructive, delimiter },
    answersLikeState: true,
    edit: setEdit,
  }),
  delval: defineWriter({
    doc: 'Sets a grain to None.',
    params: { key, destructive, force },
    answersLikeState: true,
    edit: (args, grains) => setEdit({ ...args, val: null, delimiter: ':' }, grains),
  }),
  delkey: defineWriter({
    doc: 'Deletes a grain from the grains file.',
    params: { key, force },
    answersLikeState: true,
    edit: (args, grains) => setEdit({ ...args, val: null, destructive: true, delimiter: ':' }, grains),
  }),
  append: defineWriter({
    doc: 'Adds to a grain that is a list, creating the list if there is none.',
    params: {
      key,
      val: param.value('The item to add, or a list of them.'),
      convert: param.flag('Turn a grain that is no list into one.').default(false),
      delimiter,
    },
    edit(args, grains) {
      const present = traverse(grains, args.key, args.delimiter);
      if (present !== undefined && !Array.isArray(present) && !args.convert)
        return refuse(`The key ${args.key} is not a valid list`);
      const list = [present ?? []].flat();
      if (holds(list, args.val)) return refuse(`The val ${str(args.val)} was already in the list ${args.key}`);
      return replaceEdit(grains, args.key, list.concat(args.val), args.delimiter);
    },
  }),
  remove: defineWriter({
    doc: 'Takes an item out of a grain that is a list.',
    params: { key, val: param.value('The item.'), delimiter },
    edit(args, grains) {
      const list = traverse(grains, args.key, args.delimiter) ?? [];
      if (!Array.isArray(list)) return refuse(`The key ${args.key} is not a valid list`);
      const index = list.findIndex((item) => equals(item, args.val));
      if (index < 0) return refuse(`The val ${str(args.val)} was not in the list ${args.key}`);
      return replaceEdit(grains, args.key, list.toSpliced(index, 1), args.delimiter);
    },
  }),
};

export function answerTo(writer: Writer, { values, refusal }: Edit): Value {
  if (!writer.answersLikeState) return refusal ?? values;
  const comment = refusal ?? (values.size === 0 ? 'Grain is already set' : '');
  return dict({ comment, changes: values, result: refusal === undefined });
}

/**
 * The grains as a job would leave them, judged by its own arguments alone; `undefined` if `fun` is not one of the
 * `grains.*` writers. A job that would be refused leaves them as they are. `grains` itself is not changed.
 */
export function grainsAfterJob(fun: string, args: Value[], kwargs: Dict, grains: Dict): Dict | undefined {
  const writer = Object.entries(WRITERS).find(([name]) => `grains.${name}` === fun)?.[1];
  if (!writer) return undefined;
  const after = deepCopy(grains);
  try {
    const bound = bindArguments(fun, writer.params, args, kwargs);
    return bound.unknown.length > 0 ? after : applyEdit(after, writer.edit(bound.args, after));
  } catch (error) {
    if (error instanceof ArgumentError) return after;
    throw error;
  }
}
