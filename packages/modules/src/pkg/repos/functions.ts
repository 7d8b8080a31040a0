import { basename, join } from 'node:path';
import type { Context, ExecutionFunction } from '@brine/sdk';
import { ArgumentError, defineFunction, ExecutionError, param } from '@brine/sdk';
import { Dict } from '@brine/value';
import { describeKeys } from './key-listing.ts';
import { KEYRING_FOLDER, keyringsIn, readKeyId, trustedKeyrings } from './keyrings.ts';
import { commit, planWrite, providerOf, usesApt } from './operations.ts';
import { keyIdsOfPpa } from './ppa.ts';
import { keyid, keyid_ppa, locatingParams, refresh, repoParams } from './provider.ts';
import { installKeys, namesKeys, removeKey } from './trust.ts';

const repo = param.text("With apt, the source as one line. With dnf, the repository's id.");

const { saltenv, aptkey, ...laterParams } = repoParams;

function requireApt(context: Context): void {
  if (!usesApt(context)) throw new ExecutionError("Only apt has keyrings: dnf takes a repository's `gpgkey` option");
}

/** These are functions of the `pkg` module. */
export const repoFunctions: Record<string, ExecutionFunction> = {
  list_repos: defineFunction({
    doc: 'The configured repositories: with apt by URI, with dnf by id.',
    lenient: true,
    params: { basedir: locatingParams.basedir },
    run: async ({ basedir }, context) => (await providerOf(context)).list(context, { basedir }),
  }),

  get_repo: defineFunction({
    doc: "A repository's settings, or an empty mapping.",
    lenient: true,
    params: { repo, ...locatingParams },
    run: async (args, context) => (await providerOf(context)).get(context, args.repo, args),
  }),

  mod_repo: defineFunction({
    doc: 'Adds or changes a repository, and gives its settings.',
    params: { repo, saltenv, aptkey, ...laterParams },
    async run(args, context) {
      const change = await planWrite(context, args.repo, args);
      const failure = change && (await commit(context, change, args.refresh));
      if (failure) throw failure;
      const settings = await (await providerOf(context)).get(context, args.repo, args);
      const byName = new Dict([[args.repo, settings]]);
      return usesApt(context) ? byName : new Dict([[settings.get('file') ?? null, byName]]);
    },
  }),

  del_repo: defineFunction({
    doc: 'Removes a repository, and its file if it had one to itself.',
    lenient: true,
    params: { repo, ...locatingParams, refresh },
    async run(args, context) {
      const removal = await (await providerOf(context)).planRemoval(context, args.repo, args);
      if (!removal) throw new ExecutionError(`Repo ${args.repo} doesn't exist`);
      const failure = await commit(context, removal, args.refresh);
      if (failure) throw failure;
      return `Repo '${args.repo}' has been removed.`;
    },
  }),

  get_repo_keys: defineFunction({
    doc: 'The signing keys that apt trusts for every source, by id. It needs the program gpg.',
    lenient: true,
    params: {
      aptkey: param.flag('With False, list the keys in `keydir` instead.').default(true),
      keydir: param.text('A folder of keyrings for `signed-by`.').default(KEYRING_FOLDER),
    },
    async run(args, context) {
      requireApt(context);
      return describeKeys(context, args.aptkey ? await trustedKeyrings(context) : keyringsIn(args.keydir));
    },
  }),

  add_repo_key: defineFunction({
    doc: 'Makes apt trust a signing key.',
    params: {
      path: param.text('The URL or path of the key.').optional(),
      text: param.text('The key itself, armoured.').optional(),
      keyserver: repoParams.keyserver,
      keyid,
      saltenv,
      aptkey: param
        .flag('With False, write a keyring for `signed-by` in place of trusting the key everywhere.')
        .default(true),
      keydir: param.text('The folder of that keyring.').default(KEYRING_FOLDER),
      keyfile: param.text("That keyring's name. Default: the name in `path`.").optional(),
    },
    async run(args, context) {
      requireApt(context);
      const source = { ...args, key_url: args.path, key_text: args.text };
      if (!namesKeys(source)) throw new ArgumentError("pkg.add_repo_key needs 'path', 'text' or 'keyid'");
      const file = args.keyfile ?? basename(args.path ?? '');
      if (!args.aptkey && !file) throw new ArgumentError("With 'aptkey=False', pkg.add_repo_key needs 'keyfile'");
      await installKeys(context, source, args.aptkey ? undefined : join(args.keydir, file));
      return true;
    },
  }),

  del_repo_key: defineFunction({
    doc: "Removes a signing key from apt's trusted keys and from `keydir`.",
    params: {
      name: param.text('With `keyid_ppa`: the PPA, as `ppa:owner/name`.').default(''),
      aptkey: param.ignored('Both places are searched.'),
      keydir: param.text('The folder of keyrings for `signed-by`.').default(KEYRING_FOLDER),
      keyid: param.custom('text', "The key's id or fingerprint.", readKeyId).optional(),
      keyid_ppa,
    },
    async run(args, context) {
      requireApt(context);
      const [id] = args.keyid_ppa ? await keyIdsOfPpa(context, args.name, {}) : [args.keyid];
      if (!id) throw new ArgumentError('keyid or keyid_ppa and PPA name must be passed');
      await removeKey(context, id, args.keydir);
      return id;
    },
  }),
};
