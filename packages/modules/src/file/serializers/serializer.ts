import { ArgumentError } from '@brine/sdk';
import { type Dict, didYouMean, HostObject, isDict, str, truthy, type Value } from '@brine/value';

/** `options` are the keyword arguments of Salt's serializer. */
export interface Serializer {
  serialize(value: Value, options: Dict): string | Uint8Array;
  deserialize(content: string | Uint8Array, options: Dict): Value;
}

export const textOf = (content: string | Uint8Array): string =>
  typeof content === 'string' ? content : new TextDecoder().decode(content);

/** Each gives `undefined` for an option that is left out or None. */
interface OptionReader {
  flag(name: string): boolean | undefined;
  number(name: string): number | undefined;
  text(name: string): string | undefined;
  texts(name: string): string[] | undefined;
  dict(name: string): Dict | undefined;
}

/** Reads options by type, and refuses an unknown one that asks for something. */
export function optionReader(format: string, options: Dict, known: readonly string[]): OptionReader {
  const unknown = [...options]
    .filter(([, value]) => truthy(value))
    .map(([name]) => str(name))
    .find((name) => !known.includes(name));
  if (unknown)
    throw new ArgumentError(`Brine's ${format} serializer has no option '${unknown}'.${didYouMean(unknown, known)}`);
  const given = <T>(name: string, read: (value: Value) => T): T | undefined => {
    const value = options.get(name) ?? null;
    return value === null ? undefined : read(value);
  };
  return {
    flag: (name) => given(name, truthy),
    number: (name) => given(name, (value) => Number(str(value))),
    text: (name) => given(name, str),
    texts: (name) => given(name, (value) => (Array.isArray(value) ? value.map(str) : [...str(value)])),
    dict: (name) => given(name, (value) => (isDict(value) ? value : undefined)),
  };
}

/** A date or a time in a file that is merged into, which has to be written back as one and not as text. */
export class Moment extends HostObject {
  readonly typeName: string;
  readonly #text: string;

  constructor(text: string) {
    super();
    this.typeName = text.includes(':') ? 'datetime' : 'date';
    this.#text = text;
  }

  override str(): string {
    return this.#text;
  }

  override equals(other: Value): boolean {
    return other instanceof Moment && other.#text === this.#text;
  }
}
