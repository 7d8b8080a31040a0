import { ProtocolError } from '@brine/runtime';
import { Dict, isDict, type Plain, str, toValue, type Value } from '@brine/value';
import { dumpMsgpack } from '@brine/value/msgpack';

const MAX_TEXT = 4096;

export const encode = (data: Plain): Uint8Array => dumpMsgpack(toValue(data));

/** A mapping from a stock minion. A field of the wrong type is a ProtocolError, which never holds the value. */
export class Load {
  readonly fields: Dict;

  constructor(value: Value | undefined) {
    if (value === undefined || !isDict(value)) throw new ProtocolError('The message is no mapping');
    this.fields = value;
  }

  value(name: string): Value {
    return this.fields.get(name) ?? null;
  }

  text(name: string): string {
    const value = this.value(name);
    // An environment may be named by a number.
    if (typeof value === 'number' || (typeof value === 'string' && value.length <= MAX_TEXT)) return str(value);
    throw new ProtocolError(`The field '${name}' is not text of up to ${MAX_TEXT} characters`);
  }

  optionalText(name: string): string | undefined {
    return this.value(name) === null ? undefined : this.text(name) || undefined;
  }

  bytes(name: string): Buffer {
    const value = this.value(name);
    if (typeof value === 'string' || value instanceof Uint8Array) return Buffer.from(value);
    throw new ProtocolError(`The field '${name}' holds no bytes`);
  }

  count(name: string): number {
    const value = this.value(name) ?? 0;
    if (typeof value === 'number' && Number.isSafeInteger(value) && value >= 0) return value;
    throw new ProtocolError(`The field '${name}' is not a whole number`);
  }

  mapping(name: string): Dict {
    const value = this.value(name) ?? new Dict();
    if (isDict(value)) return value;
    throw new ProtocolError(`The field '${name}' is no mapping`);
  }
}
