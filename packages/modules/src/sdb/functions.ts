import { defineFunction, type ExecutionModule, param } from '@brine/sdk';
import { str } from '@brine/value';
import { randomText } from '../random/text.ts';
import { isSdbAddress, resolveSdb, sdbEntry } from './stores.ts';

const uri = param.text('An address of the form `sdb://PROFILE/KEY`.');

export const sdbFunctions: ExecutionModule = {
  doc: 'Reads values by `sdb://` address, with the driver `env`, `yaml` or `vault`.',
  onDevice: true,
  functions: {
    get: defineFunction({
      doc: 'Gives the value at an address, or None. What is no `sdb://` address comes back as it is.',
      returnsPrivate: true,
      params: {
        uri: param.value('An address of the form `sdb://PROFILE/KEY`.'),
        strict: param.flag('Fail on what is no address.').default(false),
      },
      run: async (args, context) =>
        args.strict && !isSdbAddress(args.uri)
          ? (await sdbEntry(context, str(args.uri))).get()
          : resolveSdb(context, args.uri),
    }),
    set: defineFunction({
      doc: 'Stores a value at an address. The env driver does so for this job, and only if the variable is not set.',
      returnsPrivate: true,
      params: { uri, value: param.value('The value.').secret() },
      run: async (args, context) => (await sdbEntry(context, args.uri)).set(args.value),
    }),
    delete: defineFunction({
      doc: 'Removes the value at an address, and tells whether there was one. The env driver unsets the variable.',
      params: { uri },
      run: async (args, context) => (await sdbEntry(context, args.uri)).delete(),
    }),
    get_or_set_hash: defineFunction({
      doc: 'Gives the value at an address, after storing a random one if there is none.',
      returnsSecret: true,
      params: {
        uri,
        length: param.int('The length of a new value.').default(8),
        chars: param
          .text('The characters of a new value.')
          .default('abcdefghijklmnopqrstuvwxyz0123456789!@#$%^&*(-_=+)'),
      },
      async run(args, context) {
        const entry = await sdbEntry(context, args.uri);
        return (await entry.get()) ?? entry.set(randomText(args.length, args.chars));
      },
    }),
  },
};
