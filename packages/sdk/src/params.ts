import type { Value } from '@brine/value';
import { type Dict, isDict, isInt, isNumber, type Plain, str, toNumber, truthy, typeName } from '@brine/value';
import { ArgumentError } from './errors.ts';

interface ParamShape<T> {
  /** What the reference page calls the type. */
  type: string;
  doc: string;
  /** `rest` and `keywords` are Python's `*args` and `**kwargs`. */
  role: 'named' | 'rest' | 'keywords' | 'unsupported' | 'ignored';
  read(value: Value): T;
  /** What an argument that is left out, or None, becomes. Without one, the argument is required. */
  fallback?: { value: T };
  /** Whether None is a value like any other, rather than a way to leave the argument out. */
  takesNone?: boolean;
  aliases?: readonly string[];
  secret?: boolean;
  isSlip?(name: string, passedOn?: Value): boolean;
}

/** One argument of a function: its validation, its default and its documentation. Make one with `param`. */
export class Param<T> {
  readonly shape: ParamShape<T>;

  constructor(shape: ParamShape<T>) {
    this.shape = shape;
  }

  optional(): Param<T | undefined> {
    return new Param<T | undefined>({ ...this.shape, fallback: { value: undefined } });
  }

  /** The default is shared between calls, so a function must not change it. */
  default(value: T): Param<T> {
    return new Param({ ...this.shape, fallback: { value } });
  }

  /** Its value is a secret, whatever the argument is called. */
  secret(): Param<T> {
    return new Param({ ...this.shape, secret: true });
  }

  /** A slip in its name is an error, even in a function that passes over what it does not know. */
  safeguard(isSlip: (name: string, passedOn?: Value) => boolean): Param<T> {
    return new Param({ ...this.shape, isSlip });
  }

  /** As in Salt, '' and False leave the argument out. Templates give them for a setting that the pillar lacks. */
  unlessEmpty(): Param<T> {
    const { read, fallback } = this.shape;
    const readUnlessEmpty = (value: Value): T =>
      fallback && (value === '' || value === false) ? fallback.value : read(value);
    return new Param({ ...this.shape, read: readUnlessEmpty });
  }

  /** Other names that Salt accepts for this argument. */
  alias(...aliases: string[]): Param<T> {
    return new Param({ ...this.shape, aliases });
  }
}

/** In the order of Salt's signature, since arguments may be given by position. */
export type Params = Record<string, Param<unknown>>;
export type Args<P extends Params> = { [Name in keyof P]: P[Name] extends Param<infer T> ? T : never };

// The value itself stays out of the message: it may be a password.
function refuse(wanted: string, value: Value): never {
  throw new ArgumentError(`must be ${wanted}, not a value of type ${typeName(value)}`);
}

function readText(value: Value): string {
  if (value instanceof Uint8Array) return Buffer.from(value).toString();
  return Array.isArray(value) || isDict(value) ? refuse('text', value) : str(value);
}

function readNumber(value: Value): number {
  if (isNumber(value)) return toNumber(value);
  return typeof value === 'string' && /^\s*[+-]?\d+(\.\d+)?\s*$/.test(value)
    ? Number(value)
    : refuse('a number', value);
}

function readInt(value: Value): number {
  const number = readNumber(value);
  return isInt(number) ? number : refuse('a whole number', value);
}

/** A quoted 'False' is true to Python, which is never what its author meant. */
function readFlag(value: Value): boolean {
  return typeof value === 'string' && /^(false|no|off|none|0)$/i.test(value) ? false : truthy(value);
}

const readList = (value: Value): Value[] => (Array.isArray(value) ? value : [value]);
const readDict = (value: Value): Dict => (isDict(value) ? value : refuse('a mapping', value));

function named<T>(type: string, read: (value: Value) => T): (doc: string) => Param<T> {
  return (doc) => new Param({ type, doc, read, role: 'named' });
}

function unused(role: 'unsupported' | 'ignored', doc: string, read: (value: Value) => undefined): Param<undefined> {
  return new Param({ type: '', doc, role, read, fallback: { value: undefined } });
}

export const param = {
  /** Numbers and booleans become their text. */
  text: named('text', readText),
  int: named('integer', readInt),
  number: named('number', readNumber),
  flag: named('boolean', readFlag),
  /** Leave to change something, given by default. As in Salt, the None that an empty template leaves withholds it. */
  permission: (doc: string): Param<boolean> =>
    new Param({ type: 'boolean', doc, role: 'named', read: readFlag, takesNone: true }).default(true),
  dict: named('mapping', readDict),
  /** A single value becomes a list of one. */
  list: named('list', readList),
  texts: named('text or list', (value) => readList(value).map(readText)),
  /** As `texts`, and a single text is split at its commas. */
  commaList: named('list or comma-separated text', (value) =>
    Array.isArray(value)
      ? value.map(readText)
      : readText(value)
          .split(',')
          .map((item) => item.trim())
          .filter(Boolean),
  ),
  /** Anything, None included. */
  value: (doc: string): Param<Value> =>
    new Param<Value>({ type: 'any', doc, role: 'named', read: (value) => value, takesNone: true }),
  choice<const Choice extends string>(choices: readonly Choice[], doc: string): Param<Choice> {
    return named(choices.join(' | '), (value) => {
      const choice = choices.find((candidate) => candidate === str(value));
      if (choice === undefined) throw new ArgumentError(`must be one of ${choices.join(', ')}, not '${str(value)}'`);
      return choice;
    })(doc);
  },
  /** `read` throws an ArgumentError whose message carries on from the argument's name: "must be ...". */
  custom: <T>(type: string, doc: string, read: (value: Value) => T): Param<T> => named(type, read)(doc),
  rest: (doc: string): Param<Value[]> => new Param({ type: 'list', doc, role: 'rest', read: readList }),
  keywords: (doc: string): Param<Dict> => new Param({ type: 'mapping', doc, role: 'keywords', read: readDict }),
  /** Salt honours it and Brine does not, so any value but None or Salt's default fails the call. */
  unsupported: (reason: string, saltDefault?: Plain): Param<undefined> =>
    unused('unsupported', reason, (value) => {
      const asksNothing = saltDefault === undefined ? !truthy(value) : value === saltDefault;
      if (asksNothing) return undefined;
      throw new ArgumentError(`is not supported by Brine: ${reason}`);
    }),
  /** Has no effect in Salt either, on the systems that Brine runs on, or none that a result could show. */
  ignored: (reason: string): Param<undefined> => unused('ignored', reason, () => undefined),
};
