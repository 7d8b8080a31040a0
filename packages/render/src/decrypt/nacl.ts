import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { closeSecretBox, openSealed, openSecretBox, SealError, seal } from '@brine/crypto/sealed';
import type { Context } from '@brine/sdk';
import { isDict, messageOf, str, type Value } from '@brine/value';
import { decodeBase64, textOrBytes } from '../text.ts';

/** What a caller may give in place of the settings under `nacl.config`. */
export type NaclSettings = Partial<Record<'box_type' | 'sk' | 'sk_file' | 'pk' | 'pk_file', string | undefined>>;

function setting(context: Context, given: NaclSettings, name: keyof NaclSettings): string | undefined {
  const configured = context.options['nacl.config'];
  const value = given[name] ?? (isDict(configured) ? configured.get(name) : undefined) ?? undefined;
  return value === undefined ? undefined : str(value);
}

async function readKey(context: Context, given: NaclSettings, kind: 'sk' | 'pk'): Promise<Uint8Array> {
  // A file that the caller names wins over a key in the configuration.
  const inline = given[`${kind}_file`] ? given[kind] : setting(context, given, kind);
  if (inline) return decodeBase64(inline);
  const standard = join(context.options.pki_dir, 'master', kind === 'sk' ? 'nacl' : 'nacl.pub');
  const path = setting(context, given, `${kind}_file`) ?? standard;
  const content = await readFile(path).catch((cause) => {
    const advice = `Set ${kind} or ${kind}_file under nacl.config.`;
    throw new SealError(`Cannot read the NaCl key: ${messageOf(cause)}. ${advice}`, { cause });
  });
  return decodeBase64(content);
}

function usesSecretBox(context: Context, given: NaclSettings): boolean {
  const type = setting(context, given, 'box_type') ?? 'sealedbox';
  if (type === 'sealedbox' || type === 'secretbox') return type === 'secretbox';
  throw new SealError(`The box_type must be sealedbox or secretbox, not '${type}'`);
}

/** Gives base64. */
export async function naclEncrypt(context: Context, clear: Uint8Array, given: NaclSettings): Promise<string> {
  const box = usesSecretBox(context, given)
    ? closeSecretBox(clear, await readKey(context, given, 'sk'))
    : seal(clear, await readKey(context, given, 'pk'));
  return Buffer.from(box).toString('base64');
}

export async function naclDecrypt(context: Context, encoded: Value, given: NaclSettings): Promise<Uint8Array> {
  const open = usesSecretBox(context, given) ? openSecretBox : openSealed;
  const clear = open(decodeBase64(encoded), await readKey(context, given, 'sk'));
  context.secrets.add(Buffer.from(clear).toString());
  return clear;
}

/** Opens a value of the form `NACL[...]`. `undefined` for any other text. */
export async function decryptNacl(context: Context, text: string): Promise<string | Uint8Array | undefined> {
  const encoded = /^NACL\[(.*)\]\n?$/s.exec(text)?.[1];
  return encoded === undefined ? undefined : textOrBytes(await naclDecrypt(context, encoded, {}));
}
