import { isRefusal, ProtocolError } from '@brine/runtime';
import type { FunctionCall } from '@brine/sdk';
import { BrineError, Dict, isDict, type Plain, str } from '@brine/value';
import { parseArguments } from '@brine/value/arguments';
import type { Peers } from '../minions/peers.ts';
import type { Command } from './route.ts';
import { answerVault, isVaultRequest, type VaultParts } from './vault.ts';
import type { Load } from './wire.ts';

export interface PeerParts extends VaultParts {
  peers: Pick<Peers, 'publish' | 'resultsSoFar' | 'checkRunner' | 'run'>;
}

/** Salt's minion leaves it to the master to read the words among the arguments. */
function callIn(load: Load): FunctionCall {
  const items = load.value('arg') ?? [];
  if (!Array.isArray(items)) throw new ProtocolError("The field 'arg' is no list");
  const noParse = [load.value('no_parse') ?? []].flat().map(str);
  const call: FunctionCall = { fun: load.text('fun'), args: [], kwargs: new Dict() };
  for (const item of items) {
    const asKeywords = isDict(item) && item.get('__kwarg__') === true;
    const { args, kwargs } =
      typeof item === 'string'
        ? parseArguments([item], { noParse })
        : { args: asKeywords ? [] : [item], kwargs: asKeywords ? item : new Dict() };
    call.args.push(...args);
    for (const [name, value] of kwargs) if (name !== '__kwarg__') call.kwargs.set(name, value);
  }
  return call;
}

/** As in Salt, what is not allowed gives an empty mapping. `Peers` has logged why. */
const orEmpty = (error: unknown): Plain | Promise<never> =>
  isRefusal(error, 'denied') ? new Dict() : Promise.reject(error);

/** `publish.*`, and through it remote signing and Vault's credentials. */
export function peerCommands(parts: PeerParts): Record<string, Command> {
  const { peers } = parts;
  const runner = async (load: Load, id: string): Promise<Plain> => {
    const call = callIn(load);
    if (!isVaultRequest(call.fun)) return peers.run(id, { nonce: load.text('nonce'), call });
    peers.checkRunner(id, call.fun);
    return answerVault(id, call, parts);
  };
  return {
    async minion_pub(load, { id }) {
      const names = load.optionalText('ret')?.split(',');
      const job = peers.publish(id, {
        nonce: load.text('nonce'),
        call: callIn(load),
        target: load.value('tgt'),
        targetType: load.optionalText('tgt_type') ?? 'glob',
        returning: names && { names },
      });
      return (await job.catch(orEmpty)) ?? new Dict();
    },
    pub_ret: (load, { id }) => peers.resultsSoFar(id, load.text('jid')).catch(orEmpty),
    // Salt's runners give their failure as text. To refuse the request would have the minion ask again.
    minion_runner: (load, { id }) =>
      runner(load, id).catch((error) =>
        error instanceof BrineError && !isRefusal(error, 'denied') ? error.message : orEmpty(error),
      ),
  };
}
