import { hostname } from 'node:os';
import { Caller } from '@brine/agent/caller';
import { openLogFor } from '@brine/command';
import { ConfigError, type ConfigRequest, loadMinionConfig } from '@brine/config';
import { Dict, dict, isDict, str, type Value } from '@brine/value';

/** Calls it without a master, under the host's name. */
export async function runIdFunction(idFunction: Value, request: ConfigRequest): Promise<Value> {
  const [fun, kwargs = null] = isDict(idFunction) ? ([...idFunction][0] ?? []) : [idFunction];
  const overrides = new Dict([...(request.overrides ?? []), ...dict({ id: hostname(), master_type: 'disable' })]);
  const config = await loadMinionConfig({ ...request, overrides });
  const caller = await Caller.open(config, openLogFor('id_function', config.settings, false));
  const call = { fun: str(fun ?? null), args: [], kwargs: isDict(kwargs) ? kwargs : new Dict() };
  const { value, retcode } = await caller.run([call]);
  if (retcode !== 0) throw new ConfigError(`id_function: ${call.fun} failed: ${str(value)}`);
  return value;
}
