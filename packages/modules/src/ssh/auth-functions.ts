import { type Context, defineFunction, ExecutionError, type ExecutionFunction, param } from '@brine/sdk';
import { Dict, dict, str } from '@brine/value';
import { setting } from '../shared/account-tools.ts';
import { listUsers } from '../user/operations.ts';
import {
  type AuthorizedKey,
  authorizedKeysFile,
  changeKeys,
  config,
  keyFrom,
  keysFromSource,
  readAuthorizedKeys,
  type Status,
  splitOptions,
  statusOfKeys,
} from './authorized.ts';
import { fingerprint_hash_type, fingerprintOf } from './keys.ts';

interface Place {
  user: string;
  config: string;
}

const keysAt = async (context: Context, place: Place): Promise<AuthorizedKey[]> =>
  readAuthorizedKeys(await authorizedKeysFile(context, place.user, place.config));

const check = async (context: Context, place: Place, keys: AuthorizedKey[]): Promise<Map<string, Status>> =>
  statusOfKeys(await keysAt(context, place), keys);

async function set(context: Context, place: Place, keys: AuthorizedKey[]): Promise<string> {
  const file = await authorizedKeysFile(context, place.user, place.config);
  if (!file) throw new ExecutionError(`User '${place.user}' does not exist`);
  const statuses = await check(context, place, keys);
  const due = keys.filter(({ key }) => statuses.get(key) !== 'exists');
  if (due.length === 0) return 'no change';
  await changeKeys(context, file, due);
  return [...statuses.values()].includes('update') ? 'replace' : 'new';
}

async function remove(context: Context, place: Place, keys: string[]): Promise<string> {
  const file = await authorizedKeysFile(context, place.user, place.config);
  if (!file || !(await readAuthorizedKeys(file)).some(({ key }) => keys.includes(key))) return 'Key not present';
  await changeKeys(context, file, [], keys);
  return 'Key removed';
}

const user = param.text('Whose keys they are.');
const key = param.text('The public key, in base64.');
const oneKey = {
  user,
  key,
  enc: setting("The key's type. Default: what the key itself says."),
  comment: param.text('The comment after the key.').default(''),
  options: param.texts('Options for sshd, such as `no-pty`.').default([]),
  config,
  cache_keys: param.ignored('Salt does not use it either.'),
  fingerprint_hash_type,
};
const fromFile = {
  user,
  source: param.text('A file of keys, such as `salt://keys/ann.pub`.'),
  config,
  saltenv: param.text('The environment of a `salt://` source.').optional(),
  fingerprint_hash_type,
};

export const authFunctions: Record<string, ExecutionFunction> = {
  auth_keys: defineFunction({
    doc: 'Returns the keys that may log in as a user. For a list of users, or none, it returns them by user.',
    params: {
      user: param.value('A user, or a list of them. Default: all.').default(null),
      config,
      fingerprint_hash_type,
    },
    async run(args, context) {
      const describe = async (name: string): Promise<Dict> =>
        new Dict(
          (await keysAt(context, { user: name, config: args.config })).map(({ key, enc, comment, options }) => [
            key,
            dict({
              enc,
              comment,
              options: splitOptions(options),
              fingerprint: fingerprintOf(key, args.fingerprint_hash_type),
            }),
          ]),
        );
      if (args.user && !Array.isArray(args.user)) return describe(str(args.user));
      const byUser = new Dict();
      for (const name of Array.isArray(args.user)
        ? args.user.map(str)
        : (await listUsers(context)).map((account) => account.name)) {
        const keys = await describe(name);
        if (keys.size > 0) byUser.set(name, keys);
      }
      return byUser;
    },
  }),
  check_key: defineFunction({
    doc: 'Tells what setting a key would come to: `add`, `update` or `exists`.',
    params: oneKey,
    run: async (args, context) => [...(await check(context, args, [keyFrom(args.key, args)])).values()].join(),
  }),
  check_key_file: defineFunction({
    doc: 'As `ssh.check_key`, for each key of a file.',
    params: fromFile,
    run: async (args, context) =>
      new Dict(await check(context, args, await keysFromSource(context, args.source, [], args.saltenv))),
  }),
  set_auth_key: defineFunction({
    doc: 'Lets a key log in as a user. Returns `new`, `replace` or `no change`.',
    params: oneKey,
    run: (args, context) => set(context, args, [keyFrom(args.key, args)]),
  }),
  set_auth_key_from_file: defineFunction({
    doc: 'Lets each key of a file log in as a user.',
    params: fromFile,
    run: async (args, context) => set(context, args, await keysFromSource(context, args.source, [], args.saltenv)),
  }),
  rm_auth_key: defineFunction({
    doc: "Removes a key from a user's authorized keys.",
    params: { user, key, config, fingerprint_hash_type },
    run: (args, context) =>
      remove(context, args, [keyFrom(args.key, { enc: undefined, comment: '', options: [] }).key]),
  }),
  rm_auth_key_from_file: defineFunction({
    doc: "Removes each key of a file from a user's authorized keys.",
    params: fromFile,
    async run(args, context) {
      const keys = await keysFromSource(context, args.source, [], args.saltenv);
      return remove(
        context,
        args,
        keys.map((found) => found.key),
      );
    },
  }),
};
