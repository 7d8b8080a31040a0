import { Dict, isDict, isNumber, str, toNumber, type Value } from '@brine/value';
import { compileRegex, RegexError } from '@brine/value/regex';
import { BadValue, reject } from './errors.ts';

/** The values that an option takes. */
export interface Kind<T extends Value | undefined = Value | undefined> {
  /** Completes "must be ...". */
  expects: string;
  /** Gives the value in its one form, or throws BadValue. */
  read(value: Value): T;
}

export interface Option<T extends Value | undefined = Value | undefined> extends Kind<T> {
  default: T;
  doc: string;
  /** Whether the default is kept out of `opts`. */
  unlisted?: boolean;
}

export type OptionTable = Record<string, Option>;
export type SettingsOf<Table extends OptionTable> = { [Name in keyof Table]: Table[Name]['default'] };

export function option<T extends Value>(kind: Kind<T>, fallback: NoInfer<T>, doc: string): Option<T> {
  return { ...kind, default: fallback, doc };
}

/** An option without a default. */
export function optional<T extends Value>(kind: Kind<T>, doc: string): Option<T | undefined> {
  return { ...kind, default: undefined, doc };
}

/** For a default that Salt's `opts` lack. There it would hide a grain or pillar key of that name from `config.get`. */
export function unlisted<T extends Value | undefined>(declared: Option<T>): Option<T> {
  return { ...declared, unlisted: true };
}

/** `accept` gives `undefined` for a value that is not of this kind. */
export function kind<T extends Value>(expects: string, accept: (value: Value) => T | undefined): Kind<T> {
  return { expects, read: (value) => accept(value) ?? reject(value, expects) };
}

export const flag = kind('True or False', (value) =>
  typeof value === 'boolean' || value === 0 || value === 1 ? Boolean(value) : undefined,
);

export function textLike(expects: string, form: RegExp): Kind<string> {
  return kind(expects, (value) =>
    (typeof value === 'string' || isNumber(value)) && form.test(str(value)) ? str(value) : undefined,
  );
}

export const text = textLike('text', /^/);
export const path = textLike('a path', /^[^\0]+$/);
export const mapping = kind('a mapping', (value) => (isDict(value) ? value : undefined));
export const anything: Kind<Value> = { expects: 'anything', read: (value) => value };

/** Salt takes a number in quotes too, and the tools that write its configuration often quote. */
function numberIn(value: Value): number {
  if (typeof value === 'string' && /^-?\d+(\.\d+)?$/.test(value)) return Number(value);
  return isNumber(value) ? toNumber(value) : Number.NaN;
}

export function integer(min: number, max?: number): Kind<number> {
  return kind(`a whole number from ${min} ${max === undefined ? 'up' : `to ${max}`}`, (value) => {
    const number = numberIn(value);
    return Number.isSafeInteger(number) && number >= min && number <= (max ?? number) ? number : undefined;
  });
}

export const port = integer(1, 65535);

export function duration(unit: 'seconds' | 'minutes' | 'hours'): Kind<number> {
  return kind(`a number of ${unit}`, (value) => {
    const number = numberIn(value);
    return Number.isFinite(number) && number >= 0 ? number : undefined;
  });
}

/** In any letter case. `aliases` are further spellings, which the message does not offer. */
export function oneOf<const T extends string>(
  choices: readonly T[],
  aliases: Record<string, NoInfer<T>> = {},
): Kind<T> {
  const expects = `one of ${choices.map((choice) => choice || "''").join(', ')}`;
  return {
    expects,
    read(value) {
      const word = str(value).toLowerCase();
      const meant = Object.hasOwn(aliases, word)
        ? aliases[word]
        : choices.find((choice) => choice.toLowerCase() === word);
      return meant ?? reject(value, expects, choices);
    },
  };
}

export function either<A extends Value, B extends Value>(first: Kind<A>, second: Kind<B>): Kind<A | B> {
  const expects = `${first.expects}, or ${second.expects}`;
  return kind<A | B>(expects, (value) => {
    for (const alternative of [first, second]) {
      try {
        return alternative.read(value);
      } catch (error) {
        if (!(error instanceof BadValue)) throw error;
      }
    }
    return undefined;
  });
}

/** For an option whose default is None. An option left empty has its default, so `read` never sees None. */
export function orNone<T extends Value>(inner: Kind<T>): Kind<T | null> {
  return inner;
}

function readAt<T extends Value>(step: Value, inner: Kind<T>, value: Value): T {
  try {
    return inner.read(value);
  } catch (error) {
    if (error instanceof BadValue) error.path.unshift(step);
    throw error;
  }
}

/** One item may stand for a list of it. */
export function listOf<T extends Value>(item: Kind<T>): Kind<T[]> {
  return {
    expects: `a list, each item ${item.expects}`,
    read(value) {
      if (value === null || value === '') return [];
      return Array.isArray(value) ? value.map((each, index) => readAt(index, item, each)) : [item.read(value)];
    },
  };
}

/** Its keys are names, so they are made text. */
export function mappingOf(item: Kind<Value>): Kind<Dict> {
  const expects = `a mapping of names, each to ${item.expects}`;
  return {
    expects,
    read: (value) =>
      isDict(value)
        ? new Dict(Array.from(value, ([key, each]) => [str(key), readAt(key, item, each)]))
        : reject(value, expects),
  };
}

export const regex: Kind<string> = {
  expects: 'a regular expression',
  read(value) {
    const source = text.read(value);
    try {
      compileRegex(source);
    } catch (cause) {
      throw cause instanceof RegexError ? new BadValue(`cannot be used. ${cause.message}`, { cause }) : cause;
    }
    return source;
  },
};
