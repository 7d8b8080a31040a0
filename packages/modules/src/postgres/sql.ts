import { ExecutionError } from '@brine/sdk';

const MAX_NAME_BYTES = 63;

function checked(text: string): string {
  if (text.includes('\0')) throw new ExecutionError('PostgreSQL cannot hold a NUL character');
  return text;
}

/** Means the same whatever `standard_conforming_strings` is. */
export const literal = (text: string): string => `E'${checked(text).replace(/['\\]/g, '$&$&')}'`;

/** The server would cut a long name short, and so act on another object. */
export function identifier(name: string): string {
  if (name === '' || Buffer.byteLength(name) > MAX_NAME_BYTES) {
    throw new ExecutionError(`'${name}' is not a valid name for PostgreSQL, which takes 1 to ${MAX_NAME_BYTES} bytes`);
  }
  return `"${checked(name).replaceAll('"', '""')}"`;
}

/** ` KEYWORD value`, or nothing without a value. */
export const clause = (keyword: string, quote: (text: string) => string, value: string | undefined): string =>
  value ? ` ${keyword} ${quote(value)}` : '';
