import {
  ArgumentError,
  type Context,
  defineFunction,
  ExecutionError,
  type ExecutionFunction,
  type ExecutionModule,
  param,
} from '@brine/sdk';
import { BrineError, type Dict, dict, str, type Value } from '@brine/value';
import { fieldOf, hasStatus } from '@brine/vault';
import { deletePolicy, fetchPolicy, writePolicy } from './policies.ts';
import { vault } from './session.ts';

const path = param.text('The path of the secret, with its mount and without `data/`.');
const policy = param.text('The name of the policy.');
const fallback = param
  .value('What to give if it does not exist or may not be read. It never stands in when Vault is down.')
  .optional();

async function orDefault(context: Context, failure: string, asked: Promise<Value>, given?: Value): Promise<Value> {
  try {
    return await asked;
  } catch (cause) {
    if (!(cause instanceof BrineError)) throw cause;
    if (given === undefined || !hasStatus(cause, 403, 404)) {
      throw new ExecutionError(`${failure} ${cause.message}`, { cause });
    }
    if (cause.status === 403) context.log.warning(`${failure} ${cause.message}`);
    return given;
  }
}

function writer(action: 'write' | 'patch', doc: string): Record<string, ExecutionFunction> {
  const run = (context: Context, at: string, data: Dict): Promise<Value> => vault.get(context).kv[action](at, data);
  return {
    [`${action}_secret`]: defineFunction({
      doc,
      params: { path, kwargs: param.keywords('The keys and their values.').secret() },
      run: (args, context) => run(context, args.path, args.kwargs),
    }),
    [`${action}_raw`]: defineFunction({
      doc: `As \`${action}_secret\`, with the keys in a mapping.`,
      params: { path, raw: param.dict('The keys and their values.').secret() },
      run: (args, context) => run(context, args.path, args.raw),
    }),
  };
}

function versionChanger(action: 'delete' | 'undelete' | 'destroy', doc: string): ExecutionFunction {
  return defineFunction({
    doc,
    params: {
      path,
      versions: param.rest('The versions, in KV 2. Default: the latest.'),
      all_versions: param.flag('Every version.').default(false),
    },
    run(args, context) {
      const versions = args.versions.map((version) => Number(str(version)));
      if (!versions.every(Number.isInteger)) throw new ArgumentError('A version must be a whole number');
      return vault.get(context).kv.change(action, args.path, args.all_versions ? 'all' : versions);
    },
  });
}

function forgetting(params: ExecutionFunction['params']): ExecutionFunction {
  return defineFunction({
    doc: "Drops this job's token. No token or configuration is kept between jobs.",
    params,
    run(_, context) {
      vault.forget(context);
      return true;
    },
  });
}
const noCache = param.ignored('Nothing is cached beyond a job.');

export const vaultFunctions: ExecutionModule = {
  doc: 'Secrets and policies in HashiCorp Vault, with the configuration of saltext-vault.',
  onDevice: true,
  functions: {
    read_secret: defineFunction({
      doc: 'Gives a secret, or one of its keys.',
      returnsPrivate: true,
      params: {
        path,
        key: param.text('The one key to give.').optional(),
        metadata: param.flag('In KV 2, give `data` and `metadata`.').default(false),
        default: fallback,
        version: param.int('The version, in KV 2. Default: the latest.').optional(),
      },
      run(args, context) {
        async function read(): Promise<Value> {
          const metadata = args.metadata && args.key === undefined;
          const secret = await vault.get(context).kv.read(args.path, { version: args.version, metadata });
          const value = args.key === undefined ? secret : secret.get(args.key);
          // Neither a default nor the metadata is a secret.
          context.secrets.add((metadata && secret.has('metadata') ? secret.get('data') : value) ?? null);
          if (value !== undefined) return value;
          if (args.default === undefined) throw new ExecutionError(`${args.path} has no key '${args.key}'`);
          return args.default;
        }
        return orDefault(context, 'Failed to read secret!', read(), args.default);
      },
    }),
    read_secret_meta: defineFunction({
      doc: 'Gives the metadata and versions of a secret in KV 2, or False if it does not exist or may not be read.',
      params: { path },
      run: (args, context) =>
        orDefault(context, 'Failed to read secret metadata!', vault.get(context).kv.metadata(args.path), false),
    }),
    list_secrets: defineFunction({
      doc: 'Lists the secrets below a path, under `keys`.',
      params: { path, default: fallback, keys_only: param.flag('Give the list itself.').default(false) },
      run(args, context) {
        const listed = vault.get(context).kv.list(args.path);
        const shaped = listed.then((keys) => (args.keys_only ? keys : dict({ keys })));
        return orDefault(context, 'Failed to list secrets!', shaped, args.default);
      },
    }),
    ...writer('write', 'Replaces a secret. It gives the new version in KV 2, and True in KV 1.'),
    ...writer('patch', 'Changes some keys of a secret. None removes a key.'),
    delete_secret: versionChanger('delete', 'Deletes a secret. In KV 2 it can be restored.'),
    restore_secret: versionChanger('undelete', 'Restores deleted versions of a secret in KV 2.'),
    destroy_secret: versionChanger('destroy', 'Destroys versions of a secret in KV 2 for good.'),
    wipe_secret: defineFunction({
      doc: 'Removes a secret in KV 2 for good, with all its versions and its metadata.',
      params: { path },
      run: (args, context) => vault.get(context).kv.wipe(args.path),
    }),
    policy_fetch: defineFunction({
      doc: 'Gives the rules of a policy, or None.',
      params: { policy },
      run: (args, context) => fetchPolicy(context, args.policy),
    }),
    policy_write: defineFunction({
      doc: 'Creates or replaces a policy.',
      params: { policy, rules: param.text('The rules, in HCL.') },
      run: (args, context) => writePolicy(context, args.policy, args.rules),
    }),
    policy_delete: defineFunction({
      doc: 'Deletes a policy.',
      params: { policy },
      run: (args, context) => deletePolicy(context, args.policy),
    }),
    policies_list: defineFunction({
      doc: 'Lists the policies.',
      params: {},
      run: async (_, context) => fieldOf(await vault.get(context).client.request('GET', 'sys/policy'), 'policies'),
    }),
    query: defineFunction({
      doc: "Sends any request to Vault's API, and gives its answer. What that has under `data` is a secret.",
      returnsPrivate: true,
      params: {
        method: param.text('The HTTP method, or LIST.'),
        endpoint: param.text('The path after `/v1/`.'),
        payload: param.dict('The body.').secret().optional(),
      },
      async run({ method, endpoint, payload }, context) {
        const answer = await vault.get(context).client.request(method.toUpperCase(), endpoint, { payload });
        context.secrets.add(['data', 'auth:client_token', 'wrap_info:token'].map((field) => fieldOf(answer, field)));
        return answer;
      },
    }),
    get_server_config: defineFunction({
      doc: 'Gives the `url`, `namespace` and `verify` that are in use.',
      params: {},
      async run(_, context) {
        const config = await vault.get(context).client.config();
        return Object.fromEntries(
          ['url', 'namespace', 'verify'].map((name) => [name, fieldOf(config, `server:${name}`)]),
        );
      },
    }),
    clear_cache: forgetting({ connection: noCache, session: noCache }),
    clear_token_cache: forgetting({}),
    update_config: forgetting({ keep_session: noCache }),
  },
};
