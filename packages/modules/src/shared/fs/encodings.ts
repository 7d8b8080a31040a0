import { ArgumentError, ExecutionError, param } from '@brine/sdk';
import { decodeText, encodeText } from './text.ts';

const hex = (code: number, digits: number): string => code.toString(16).padStart(digits, '0');

/** What stands for a character that an encoding lacks. */
const STAND_INS = {
  replace: () => '?',
  ignore: () => '',
  xmlcharrefreplace: (code: number) => `&#${code};`,
  backslashreplace(code: number) {
    if (code < 0x100) return `\\x${hex(code, 2)}`;
    return code < 0x10000 ? `\\u${hex(code, 4)}` : `\\U${hex(code, 8)}`;
  },
};

export const encodingParam = param
  .text("The encoding of the file, by Python's name: `utf-16`, `latin-1`, `cp1252`, `shift_jis` and so on.")
  .optional();

export const encodingParams = {
  encoding: encodingParam,
  encoding_errors: param
    .text(`What becomes of a character that the encoding lacks: strict, ${Object.keys(STAND_INS).join(', ')}.`)
    .default('strict'),
};

export interface Codec {
  encode(text: string): Buffer;
  decode(bytes: Uint8Array): string;
}

/** Python's names that the library spells otherwise, or takes for another table. */
const RENAMED = new Map(
  Object.entries({
    latin: 'latin1',
    l1: 'latin1',
    iso88591: 'latin1',
    cp819: 'latin1',
    usascii: 'ascii',
    u8: 'utf8',
    utf: 'utf8',
    cp65001: 'utf8',
    maclatin2: 'maccenteuro',
    maccentraleurope: 'maccenteuro',
    ujis: 'eucjp',
    uhc: 'cp949',
  }),
);

/** These start with a byte order mark. */
const MARKED = new Map(Object.entries({ utf8sig: 'utf8', utf16: 'utf16le', utf32: 'utf32le' }));

interface Table extends Codec {
  has(character: string): boolean;
}

/** The library follows browsers, to which both are Windows-1252. */
const narrowTable = (last: string): Table => ({
  has: (character) => character <= last,
  encode: (text) => Buffer.from(text, 'latin1'),
  decode: (bytes) => Buffer.from(bytes).toString('latin1'),
});

async function tableNamed(name: string): Promise<Table | undefined> {
  if (name === 'ascii' || name === 'latin1') return narrowTable(name === 'ascii' ? '\x7f' : '\xff');
  const { default: iconv } = await import('iconv-lite');
  const bare = MARKED.get(name) ?? name;
  if (/^(base64|hex|binary)$/.test(name) || !iconv.encodingExists(bare)) return undefined;
  // Browsers take these for Windows code pages too, which have letters where ISO 8859 has control characters.
  const isIso = /^(iso8859(9|11)|latin5|tis620)$/.test(name);
  return {
    has(character) {
      const bytes = iconv.encode(character, bare);
      return !(isIso && (bytes[0] ?? 0) < 0xa0) && iconv.decode(bytes, bare, { stripBOM: false }) === character;
    },
    encode: (text) => Buffer.from(iconv.encode(text, bare, { addBOM: MARKED.has(name) })),
    decode: (bytes) => iconv.decode(bytes, name === 'utf8sig' ? bare : name, { stripBOM: MARKED.has(name) }),
  };
}

/** Takes Python's names for encodings and for its ways to handle errors. */
export async function codecNamed(encoding: string | undefined, onError = 'strict'): Promise<Codec> {
  const given = (encoding || 'utf8').toLowerCase().replace(/[^a-z\d]/g, '');
  const name = RENAMED.get(given) ?? given;
  if (name === 'utf8') return { encode: encodeText, decode: decodeText };
  const table = await tableNamed(name);
  if (!table)
    throw new ArgumentError(`unknown encoding: ${encoding}. Brine has Unicode, ISO 8859 and the common code pages.`);
  const standIn = Object.entries(STAND_INS).find(([handler]) => handler === onError)?.[1];
  const known = new Set<string>();
  const encodable = (character: string): string => {
    if (known.has(character) || table.has(character)) {
      known.add(character);
      return character;
    }
    if (standIn) return standIn(character.codePointAt(0) ?? 0);
    throw new ExecutionError(`The content holds a character that ${encoding} lacks. See encoding_errors.`);
  };
  return {
    encode: (text) => table.encode(text.replace(/\P{ASCII}/gu, encodable)),
    decode(bytes) {
      const text = table.decode(bytes);
      if (text.includes('\ufffd')) throw new ExecutionError(`The file is not in the encoding ${encoding}`);
      return text;
    },
  };
}

export async function encodeAs(text: string, encoding: string | undefined, onError?: string): Promise<Buffer> {
  return (await codecNamed(encoding, onError)).encode(text);
}
