import { HostObject, isDict, isNumber, isTuple, typeName, type Value, ValueError, WholeFloat } from './value.ts';

function numeric(value: Value): number | bigint | undefined {
  if (typeof value === 'boolean') return Number(value);
  if (value instanceof WholeFloat) return value.value;
  return isNumber(value) ? value : undefined;
}

/** Python's `==`. */
export function equals(left: Value, right: Value): boolean {
  if (left instanceof HostObject) return left.equals(right);
  if (right instanceof HostObject) return right.equals(left);
  if (left === right) return true;
  const a = numeric(left);
  const b = numeric(right);
  if (a !== undefined && b !== undefined) return a <= b && a >= b;
  if (Array.isArray(left) && Array.isArray(right)) {
    if (left.length !== right.length || isTuple(left) !== isTuple(right)) return false;
    return left.every((item, index) => equals(item, right[index] as Value));
  }
  if (isDict(left) && isDict(right)) {
    if (left.size !== right.size) return false;
    for (const [key, value] of left) {
      const other = right.get(key);
      if (other === undefined || !equals(value, other)) return false;
    }
    return true;
  }
  return left instanceof Uint8Array && right instanceof Uint8Array && Buffer.compare(left, right) === 0;
}

/** Orders text by code point, as Python does. JavaScript's `<` puts emoji before U+E000. */
export function compareText(left: string, right: string): number {
  const shared = Math.min(left.length, right.length);
  for (let at = 0; at < shared; at++) {
    if (left.charCodeAt(at) !== right.charCodeAt(at)) return (left.codePointAt(at) ?? 0) - (right.codePointAt(at) ?? 0);
  }
  return left.length - right.length;
}

/** Python's ordering: negative, zero or positive, or NaN beside a NaN. Throws where Python raises TypeError. */
export function compare(left: Value, right: Value): number {
  if (typeof left === 'string' && typeof right === 'string') return compareText(left, right);
  const a = numeric(left);
  const b = numeric(right);
  if (a !== undefined && b !== undefined) {
    if (a < b) return -1;
    if (a > b) return 1;
    return a <= b ? 0 : Number.NaN;
  }
  if (Array.isArray(left) && Array.isArray(right) && isTuple(left) === isTuple(right)) {
    for (let at = 0; at < left.length && at < right.length; at++) {
      const x = left[at] as Value;
      const y = right[at] as Value;
      if (!equals(x, y)) return compare(x, y);
    }
    return left.length - right.length;
  }
  if (left instanceof Uint8Array && right instanceof Uint8Array) return Buffer.compare(left, right);
  throw new ValueError(`cannot order a value of type '${typeName(left)}' against one of type '${typeName(right)}'`);
}
