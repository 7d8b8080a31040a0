import { type Dict, HostObject, type Value } from '@brine/value';
import type { Awaitable } from '../awaitable.ts';

import type { TemplateLocation } from '../errors.ts';

export type BinaryOperator = '+' | '-' | '*' | '/' | '//' | '%' | '**';

/** The render that a filter, test or function was called from. */
export interface CallContext<Host = unknown> {
  readonly host: Host;
  /** The name of the template that holds the call. */
  readonly templateName: string;
  readonly autoescape: boolean;
  readonly newline: string;
  /** The variables and globals that the render was given. */
  variables(): Dict;
  /** An undefined value, strict or not as the environment is, that fails with this message. */
  undefined(describe: () => string): Value;
  /** Where an offset of `text` came from, if `text` is what the call's tag, or the latest macro, rendered. */
  locate(text: string, offset: number): TemplateLocation | undefined;
  has(kind: 'filter' | 'test', name: string): boolean;
  /** Runs a filter or a test. `args` starts with the value that it applies to. */
  apply(kind: 'filter' | 'test', name: string, args: Value[], kwargs: Dict): Awaitable<Value>;
}

/** A filter, test or function. For the first two, `args` starts with the value, and `kwargs` is only to be read. */
export type Callable<Host = unknown> = (args: Value[], kwargs: Dict, context: CallContext<Host>) => Awaitable<Value>;

/**
 * An object with behaviour of its own. A template reaches only what these methods give it, never a property.
 * Leave a method out where the object does not support the operation.
 */
export abstract class TemplateObject extends HostObject {
  /** Whether it passes the `mapping` test. */
  declare readonly isMapping?: boolean;
  /** `object.name`, or undefined if there is none. `object['name']` falls back to it. */
  attribute?(name: string): Awaitable<Value | undefined>;
  /** `object[key]`, or undefined if there is none. `object.key` falls back to it. */
  item?(key: Value): Awaitable<Value | undefined>;
  /** `value in object`. Without it, the object is iterated. */
  contains?(value: Value): Awaitable<boolean>;
  iterate?(): Awaitable<Iterable<Value>>;
  size?(): number;
  call?(args: Value[], kwargs: Dict, context: CallContext): Awaitable<Value>;
  /** `object + other`, or `other + object` when reflected. Undefined where the types do not fit. */
  operate?(operator: BinaryOperator, other: Value, reflected: boolean): Value | undefined;
  negate?(): Value;
  /** Negative, zero or positive; NaN if neither is the greater; undefined where the types cannot be ordered. */
  compare?(other: Value): number | undefined;
  /** `'{:spec}'.format(object)`. */
  format?(spec: string): string;
  /** Candidates for "Did you mean" when an attribute or item is missing. */
  names?(): Iterable<string>;
  /** The plain data that stands for the object outside the template. */
  toData?(): Value;
}
