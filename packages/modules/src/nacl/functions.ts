import { readFile, writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { generateSecretKey, publicKeyOf } from '@brine/crypto/sealed';
import { decodeBase64 } from '@brine/render';
import { type NaclSettings, naclDecrypt, naclEncrypt } from '@brine/render/nacl';
import { unlessMissing } from '@brine/runtime';
import {
  type Args,
  ArgumentError,
  type Context,
  defineFunction,
  type ExecutionFunction,
  type ExecutionModule,
  param,
} from '@brine/sdk';
import { bytesParam } from '../hashutil/params.ts';
import { attempt } from '../shared/fs/errors.ts';
import { fetchSource } from '../shared/sources/sources.ts';

const keyParams = {
  box_type: param.choice(['sealedbox', 'secretbox'], 'Default: as under nacl.config, else sealedbox.').optional(),
  sk: param.text('The secret key, in base64.').secret().optional(),
  sk_file: param.text('A file that holds the secret key. Default: PKI_DIR/master/nacl.').optional(),
  pk: param.text('The public key, in base64.').optional(),
  pk_file: param.text('A file that holds the public key. Default: PKI_DIR/master/nacl.pub.').optional(),
  key: param.text('As sk, and selects secretbox.').secret().optional(),
  keyfile: param.text('As sk_file, and selects secretbox.').optional(),
};

type Operation = (context: Context, input: Uint8Array, settings: NaclSettings) => Promise<Uint8Array>;

// Bytes, as in Salt, so that templates which call `.decode()` on the result keep working.
const encrypt: Operation = async (context, input, settings) => Buffer.from(await naclEncrypt(context, input, settings));
const base64 = (key: Uint8Array): string => Buffer.from(key).toString('base64');

function settingsOf(args: Args<typeof keyParams>, boxType?: string): NaclSettings {
  return {
    ...args,
    box_type: boxType ?? (args.key || args.keyfile ? 'secretbox' : args.box_type),
    sk: args.key ?? args.sk,
    sk_file: args.keyfile ?? args.sk_file,
  };
}

/** Never replaces a file: it may be the only copy of a key. */
function create(path: string, content: string | Uint8Array, mode: number): Promise<void> {
  return attempt(`Cannot create ${path}`, () => writeFile(path, content, { flag: 'wx', mode, flush: true }));
}

function onValue(doc: string, operation: Operation, boxType?: string): ExecutionFunction {
  return defineFunction({
    doc,
    onDevice: true,
    returnsSecret: operation !== encrypt,
    params: { data: bytesParam('The value.').secret().optional(), ...keyParams },
    lenient: true,
    run(args, context) {
      if (args.data) return operation(context, args.data, settingsOf(args, boxType));
      if (operation === encrypt) throw new ArgumentError("There is nothing to encrypt: give the argument 'data'");
      return null;
    },
  });
}

function onFile(doc: string, operation: Operation): ExecutionFunction {
  return defineFunction({
    doc,
    returnsPrivate: operation !== encrypt,
    params: {
      name: param.text('A path or a `salt://` URL.'),
      out: param.text('Write the result to this new file, which only its owner can read.').optional(),
      ...keyParams,
    },
    lenient: true,
    async run(args, context) {
      const path = await fetchSource(context, args.name.includes('://') ? args.name : resolve(args.name));
      const result = await operation(context, await readFile(path), settingsOf(args));
      if (args.out === undefined) return result;
      await create(args.out, result, 0o600);
      return `Wrote: ${args.out}`;
    },
  });
}

const keygen = defineFunction({
  lenient: true,
  doc: 'Makes a key pair, and gives it or saves it. Where the secret key is saved already, saves its public key.',
  returnsSecret: true,
  params: {
    sk_file: param.text('Where to save the secret key.').alias('keyfile').optional(),
    pk_file: param.text('Where to save the public key. Default: sk_file with `.pub` added.').optional(),
  },
  async run({ sk_file: secretPath, pk_file: publicPath = `${secretPath}.pub` }) {
    const saved = secretPath === undefined ? undefined : await unlessMissing(readFile(secretPath));
    const secretKey = saved ? decodeBase64(saved) : generateSecretKey();
    const pair = { sk: base64(secretKey), pk: base64(publicKeyOf(secretKey)) };
    if (secretPath === undefined) return pair;
    if (await unlessMissing(readFile(publicPath))) throw new ArgumentError(`${publicPath} exists already`);
    if (!saved) await create(secretPath, pair.sk, 0o600);
    await create(publicPath, pair.pk, 0o644);
    return saved ? `saved pk_file: ${publicPath}` : `saved sk_file:${secretPath}  pk_file: ${publicPath}`;
  },
});

export const naclFunctions: ExecutionModule = {
  doc: 'Encrypts values for pillar files, and decrypts them. The keys are set under the option `nacl.config`.',
  functions: {
    keygen,
    enc: onValue('Encrypts a value, to base64.', encrypt),
    dec: onValue('Decrypts a value.', naclDecrypt),
    enc_file: onFile("Encrypts a file's content, to base64.", encrypt),
    dec_file: onFile("Decrypts a file's content.", naclDecrypt),
    sealedbox_encrypt: onValue('Encrypts with the public key.', encrypt, 'sealedbox'),
    sealedbox_decrypt: onValue('Decrypts what was encrypted with the public key.', naclDecrypt, 'sealedbox'),
    secretbox_encrypt: onValue('Encrypts with the secret key.', encrypt, 'secretbox'),
    secretbox_decrypt: onValue('Decrypts what was encrypted with the secret key.', naclDecrypt, 'secretbox'),
  },
};
