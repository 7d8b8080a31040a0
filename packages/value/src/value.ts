/**
 * Salt's data is Python's data. Each Python type has exactly one form here:
 *
 *     None, bool, str   null, boolean, string
 *     int               an integral number; a bigint beyond 2^53
 *     float             a number that is not integral (NaN and the infinities too); otherwise a WholeFloat
 *     bytes             Uint8Array
 *     list, tuple       an array; a frozen array
 *     dict              Dict
 *     anything else     a HostObject, which lives inside one render and is never sent or stored
 */
export type Value = null | boolean | string | number | bigint | WholeFloat | Uint8Array | Value[] | Dict | HostObject;

export type Int = number | bigint;
export type Float = number | WholeFloat;

/** A float such as `1.0`, which a bare number would turn into the int `1`. Make one with `float`. */
export class WholeFloat {
  readonly value: number;

  constructor(value: number) {
    this.value = value;
  }
}

/** A Python object that is not plain data: a macro, a namespace, a date, an undefined name. */
export abstract class HostObject {
  abstract readonly typeName: string;

  repr(): string {
    return `<${this.typeName}>`;
  }

  str(): string {
    return this.repr();
  }

  truthy(): boolean {
    return true;
  }

  equals(other: Value): boolean {
    return this === other;
  }
}

/** Python's dict: keys keep their type and order, `1`, `1.0` and `True` are one key, and tuples compare by value. */
export class Dict extends Map<Value, Value> {
  /** Python's OrderedDict, which YAML input gives. Salt's YAML and nested output sort the keys of other dicts. */
  ordered = false;
  #firstSpelling: Map<string, Value> | undefined;
  /** Kept once `lastKey` is used, since a Map can be read only from its start. */
  #order: Value[] | undefined;

  constructor(entries?: Iterable<readonly [Value, Value]>) {
    super();
    if (entries) for (const [key, value] of entries) this.set(key, value);
  }

  static ordered(entries?: Iterable<readonly [Value, Value]>): Dict {
    const dict = new Dict(entries);
    dict.ordered = true;
    return dict;
  }

  override get(key: Value): Value | undefined {
    return super.get(typeof key === 'string' ? key : this.#stored(key));
  }

  override has(key: Value): boolean {
    return super.has(typeof key === 'string' ? key : this.#stored(key));
  }

  override set(key: Value, value: Value): this {
    if (this.#order && !this.has(key)) this.#order.push(key);
    if (typeof key === 'string' || key instanceof HostObject) return super.set(key, value);
    this.#firstSpelling ??= new Map();
    const stored = this.#stored(key);
    this.#firstSpelling.set(hashKey(key), stored);
    return super.set(stored, value);
  }

  override delete(key: Value): boolean {
    if (this.#order?.at(-1) === key) this.#order.pop();
    else this.#order = undefined;
    if (typeof key === 'string') return super.delete(key);
    const stored = this.#stored(key);
    this.#firstSpelling?.delete(hashKey(key));
    return super.delete(stored);
  }

  override clear(): void {
    this.#firstSpelling = undefined;
    this.#order = undefined;
    super.clear();
  }

  lastKey(): Value | undefined {
    this.#order ??= [...this.keys()];
    return this.#order.at(-1);
  }

  /** A shallow copy, as Python's `dict.copy`. */
  copy(): Dict {
    return this.ordered ? Dict.ordered(this) : new Dict(this);
  }

  #stored(key: Value): Value {
    return key instanceof HostObject ? key : (this.#firstSpelling?.get(hashKey(key)) ?? key);
  }
}

/** The base of every error that Brine raises on purpose. Its message is fit to show to an operator as it is. */
export class BrineError extends Error {
  constructor(message: string, options?: ErrorOptions) {
    super(message, options);
    this.name = new.target.name;
  }
}

/** An operation was given a value of the wrong type or form: Python's TypeError and ValueError. */
export class ValueError extends BrineError {}

/** Text that two values share exactly when Python treats them as one key. Throws for a list or a dict. */
export function hashKey(key: Value): string {
  if (typeof key === 'string') return JSON.stringify(key);
  if (key === null) return 'None';
  if (typeof key === 'boolean') return key ? '1' : '0';
  if (typeof key === 'number' || typeof key === 'bigint') return String(key);
  if (key instanceof WholeFloat) return String(BigInt(key.value));
  if (key instanceof Uint8Array) return `b${key.join('.')}`;
  if (key instanceof HostObject) return `<${key.typeName}>${key.repr()}`;
  if (isTuple(key)) return `(${key.map(hashKey).join(',')})`;
  throw new ValueError(`unhashable type: '${typeName(key)}'`);
}

export function float(value: number): Float {
  return Number.isInteger(value) ? new WholeFloat(value) : value;
}

export function int(value: bigint): Int {
  const small = Number(value);
  return Number.isSafeInteger(small) ? small : value;
}

/** Freezes `items` itself, so pass an array that nothing else will change. */
export function tuple(items: Value[]): Value[] {
  return Object.freeze(items) as Value[];
}

// The brands keep TypeScript from concluding that what is no tuple is no array, or what is no int no number.
type Tuple = Value[] & { readonly brand: 'tuple' };
type List = Value[] & { readonly brand: 'list' };

export const isTuple = (value: unknown): value is Tuple => Array.isArray(value) && Object.isFrozen(value);
export const isList = (value: unknown): value is List => Array.isArray(value) && !Object.isFrozen(value);
export const isDict = (value: unknown): value is Dict => value instanceof Dict;

/** Booleans are not counted, although Python counts them. */
export const isInt = (value: unknown): value is (number & { readonly brand: 'int' }) | bigint =>
  typeof value === 'bigint' || Number.isInteger(value);

export const isFloat = (value: unknown): value is (number & { readonly brand: 'float' }) | WholeFloat =>
  value instanceof WholeFloat || (typeof value === 'number' && !Number.isInteger(value));

export const isNumber = (value: unknown): value is Int | Float =>
  typeof value === 'number' || typeof value === 'bigint' || value instanceof WholeFloat;

export function toNumber(value: Int | Float | boolean): number {
  return value instanceof WholeFloat ? value.value : Number(value);
}

export function typeName(value: Value): string {
  if (value === null) return 'NoneType';
  if (typeof value === 'string') return 'str';
  if (typeof value === 'boolean') return 'bool';
  if (isNumber(value)) return isInt(value) ? 'int' : 'float';
  if (value instanceof Uint8Array) return 'bytes';
  if (Array.isArray(value)) return isTuple(value) ? 'tuple' : 'list';
  return isDict(value) ? 'dict' : value.typeName;
}

export function truthy(value: Value | undefined): boolean {
  if (typeof value !== 'object' || value === null) return Boolean(value) || Number.isNaN(value);
  if (value instanceof WholeFloat) return value.value !== 0;
  if (value instanceof HostObject) return value.truthy();
  return isDict(value) ? value.size > 0 : value.length > 0;
}
