import { Refusal } from '@brine/runtime';
import { type Context, defineMemo, ExecutionError } from '@brine/sdk';
import { Dict, isDict } from '@brine/value';
import {
  fieldOf,
  KeyValueStore,
  type Login,
  localLogin,
  logIn,
  readConfig,
  textOf,
  VaultClient,
  withOwnSettings,
} from '@brine/vault';

/** What the master issues to this minion, or nothing where there is no master. */
async function issuedConfig({ agent }: Context, own: Dict): Promise<Dict | null> {
  const asked = fieldOf(own, 'issue_params');
  try {
    return await agent.askMaster('vault.issue', { parameters: isDict(asked) ? asked : new Dict() });
  } catch (cause) {
    if (!(cause instanceof Refusal)) throw cause;
    throw new ExecutionError(`The master issued no credentials: ${cause.message}`, { cause });
  }
}

async function login(context: Context): Promise<Login> {
  const option = context.opts.get('vault');
  const own = readConfig(option);
  const location = textOf(own, 'config_location') ?? 'master';
  if (location !== 'master' && location !== 'local') {
    throw new ExecutionError('Invalid vault configuration: config_location must be local or master');
  }
  // A pillar is rendered with the rights of its minion, whatever the master's own configuration says.
  const isLocal = location === 'local' && context.options.__role !== 'master';
  const issued = isLocal ? null : await issuedConfig(context, own);
  return issued ? logIn(withOwnSettings(issued, option)) : localLogin(own, context.opts);
}

/** A job's connection. No token outlasts the job, or is written to disk. */
export const vault = defineMemo((context) => {
  const client = new VaultClient(() => login(context));
  return { client, kv: new KeyValueStore(client) };
});
