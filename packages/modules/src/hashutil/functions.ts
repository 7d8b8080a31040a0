import { readFile } from 'node:fs/promises';
import { decodeBase64, digest, hmacHex, hmacMatches, textOrBytes } from '@brine/render';
import { hashFile } from '@brine/runtime';
import { ArgumentError, defineFunction, type ExecutionFunction, type ExecutionModule, param } from '@brine/sdk';
import { attempt } from '../shared/fs/errors.ts';
import { overwriteFile } from '../shared/fs/write.ts';
import { bytesParam } from './params.ts';

const instr = bytesParam('The input.');
const checksum = param.choice(['md5', 'sha256', 'sha512'], 'The algorithm.').default('md5');
const signed = { string: bytesParam('The message.'), shared_secret: bytesParam('The key.') };

/** MIME's form: lines of 76 characters, each with its line end. */
const base64Lines = (content: Buffer): string => content.toString('base64').replace(/.{1,76}/g, '$&\n');

function transform(doc: string, change: (input: Buffer) => string | Uint8Array): ExecutionFunction {
  return defineFunction({ doc, inline: true, harmless: true, params: { instr }, run: (args) => change(args.instr) });
}

const digestBy = (algorithm: string): ExecutionFunction =>
  transform(`Gives the ${algorithm} digest of a text, in hex.`, (input) => digest(input, algorithm));
const decode = transform('Decodes base64, to text if it is UTF-8.', (input) => textOrBytes(decodeBase64(input)));

export const hashutilFunctions: ExecutionModule = {
  doc: 'Digests, signatures and base64.',
  functions: {
    md5_digest: digestBy('md5'),
    sha256_digest: digestBy('sha256'),
    sha512_digest: digestBy('sha512'),
    digest: defineFunction({
      doc: 'Gives the digest of a text, in hex.',
      inline: true,
      harmless: true,
      params: { instr, checksum },
      run: (args) => digest(args.instr, args.checksum),
    }),
    digest_file: defineFunction({
      doc: 'Gives the digest of a file, in hex.',
      params: { infile: param.text('The path.'), checksum },
      run: (args) => attempt(`Cannot read ${args.infile}`, () => hashFile(args.infile, args.checksum)),
    }),
    base64_b64encode: transform('Encodes as base64, on one line.', (input) => input.toString('base64')),
    base64_encodestring: transform('Encodes as base64, in lines of 76 characters.', base64Lines),
    base64_b64decode: decode,
    base64_decodestring: decode,
    base64_encodefile: defineFunction({
      doc: "Encodes a file's content as base64, in lines of 76 characters.",
      params: { fname: param.text('The path.') },
      run: async ({ fname }) => base64Lines(await attempt(`Cannot read ${fname}`, () => readFile(fname))),
    }),
    base64_decodefile: defineFunction({
      doc: 'Decodes base64 into a file.',
      params: { instr, outfile: param.text('The path to write.') },
      async run(args, context) {
        await overwriteFile(context, args.outfile, decodeBase64(args.instr));
        return true;
      },
    }),
    hmac_compute: defineFunction({
      doc: 'Gives the HMAC-SHA256 of a message, in hex.',
      inline: true,
      harmless: true,
      params: signed,
      run: (args) => hmacHex(args.string, args.shared_secret),
    }),
    hmac_signature: defineFunction({
      doc: 'Tells whether a signature is the HMAC-SHA256 of a message.',
      inline: true,
      harmless: true,
      params: { ...signed, challenge_hmac: param.text('The signature, in base64.') },
      run: (args) => hmacMatches(args.string, args.shared_secret, args.challenge_hmac),
    }),
    github_signature: defineFunction({
      doc: "Checks the signature of one of GitHub's webhooks.",
      inline: true,
      harmless: true,
      params: { ...signed, challenge_hmac: param.text('The signature, such as `sha256=HEX`.') },
      run(args) {
        const [, algorithm, claimed] = /^(\w+)=(.*)$/s.exec(args.challenge_hmac) ?? [];
        if (!algorithm || claimed === undefined)
          throw new ArgumentError('The signature must have the form ALGORITHM=HEX');
        return hmacMatches(args.string, args.shared_secret, claimed, { algorithm, encoding: 'hex' });
      },
    }),
  },
};
