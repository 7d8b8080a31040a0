import { digest, SeededRandom, sampleWithSeed } from '@brine/render';
import { defineFunction, type ExecutionModule, param } from '@brine/sdk';
import { bytesParam } from '../hashutil/params.ts';
import { randomText } from './text.ts';

const CLASSES = {
  lowercase: 'abcdefghijklmnopqrstuvwxyz',
  uppercase: 'ABCDEFGHIJKLMNOPQRSTUVWXYZ',
  digits: '0123456789',
  punctuation: '!"#$%&\'()*+,-./:;<=>?@[\\]^_`{|}~',
  whitespace: ' \t\n\r\v\f',
};

const seed = param.value('The same seed always gives the same result, and the same as in Salt.').default(null);
const include = (what: string, standard: boolean) => param.flag(`Use ${what}.`).default(standard);

export const randomFunctions: ExecutionModule = {
  doc: 'Random values, and values that a seed such as the minion id fixes.',
  onDevice: true,
  functions: {
    get_str: defineFunction({
      doc: 'Gives a random text that is fit for a password.',
      harmless: true,
      params: {
        length: param.int('How many characters.').default(20),
        chars: param.text('Choose from these characters alone.').default(''),
        lowercase: include('small letters', true),
        uppercase: include('capital letters', true),
        digits: include('digits', true),
        punctuation: include('punctuation', true),
        whitespace: include('white space', false),
        printable: include('all of these, whatever the other arguments say', false),
      },
      run(args) {
        const names = Object.keys(CLASSES) as (keyof typeof CLASSES)[];
        const classes = names.filter((name) => args.printable || args[name]).map((name) => CLASSES[name]);
        return randomText(args.length, (!args.printable && args.chars) || classes.join(''));
      },
    }),
    rand_int: defineFunction({
      doc: 'Gives a whole number between two bounds, both included.',
      inline: true,
      harmless: true,
      params: { start: param.int('The least.').default(1), end: param.int('The greatest.').default(10), seed },
      run: (args) => args.start + new SeededRandom(args.seed).below(args.end - args.start + 1),
    }),
    seed: defineFunction({
      doc: 'Gives a whole number below a bound, which is always the same on one minion.',
      inline: true,
      harmless: true,
      params: {
        range: param.int('The bound.').default(10),
        hash: param.value("The seed. Default: the minion's id.").default(null),
      },
      run: (args, context) => new SeededRandom(args.hash ?? context.id).below(args.range),
    }),
    sample: defineFunction({
      doc: 'Picks some items of a list.',
      inline: true,
      harmless: true,
      params: { value: param.list('The list.'), size: param.int('How many.'), seed },
      run: (args) => sampleWithSeed(args.value, args.size, args.seed),
    }),
    shuffle: defineFunction({
      doc: 'Gives the items of a list in another order.',
      inline: true,
      harmless: true,
      params: { value: param.list('The list.'), seed },
      run: (args) => sampleWithSeed(args.value, args.value.length, args.seed),
    }),
    hash: defineFunction({
      doc: 'Gives the digest of a text, in hex.',
      inline: true,
      harmless: true,
      params: { value: bytesParam('The text.'), algorithm: param.text('Such as `sha256`.').default('sha512') },
      run: (args) => digest(args.value, args.algorithm),
    }),
    str_encode: defineFunction({
      doc: 'Encodes a text.',
      inline: true,
      harmless: true,
      params: {
        value: bytesParam('The text.'),
        encoder: param.choice(['base64', 'hex'], 'The encoding.').default('base64'),
      },
      run: (args) => args.value.toString(args.encoder),
    }),
    shadow_hash: defineFunction({
      doc: 'Hashes a password for /etc/shadow.',
      params: {
        crypt_salt: param.text('The salt. Default: a random one.').optional(),
        password: param.text('The password. Default: a random one.').optional(),
        algorithm: param.choice(['sha256', 'sha512'], 'The scheme.').default('sha512'),
      },
      async run(args) {
        const { hashPassword } = await import('@brine/sdk/crypt');
        return hashPassword(args.password ?? randomText(32, CLASSES.lowercase), args.algorithm, args.crypt_salt);
      },
    }),
  },
};
