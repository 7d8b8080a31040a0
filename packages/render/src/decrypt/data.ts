import type { Context } from '@brine/sdk';
import { BrineError, isDict, isList, str, type Value } from '@brine/value';
import { RenderError } from '../errors.ts';
import { observer } from '../observer.ts';

type Decrypter = (context: Context, text: string) => Promise<string | Uint8Array | undefined>;

const DECRYPTERS = new Map<string, () => Promise<Decrypter>>([
  ['gpg', async () => (await import('./gpg.ts')).decryptGpg],
  ['nacl', async () => (await import('./nacl.ts')).decryptNacl],
]);

/**
 * Decrypts, in place, every encrypted text in `data`, and adds the results to the context's secrets.
 * `locate` names the place of a value that fails.
 */
export async function decryptData(
  context: Context,
  data: Value,
  renderer: string,
  locate: (keys: Value[]) => string | undefined = () => undefined,
): Promise<Value> {
  const decrypt = await DECRYPTERS.get(renderer)?.();
  if (!decrypt) throw new RenderError(`'${renderer}' cannot decrypt: use ${[...DECRYPTERS.keys()].join(' or ')}`);
  if (context.options.disable_renders.includes(renderer))
    throw new RenderError(`'${renderer}' cannot decrypt: the option disable_renders lists it`);
  const { insteadOfDecrypting } = observer.get(context);

  const visit = async (value: Value, keys: Value[]): Promise<Value> => {
    if (isDict(value)) for (const [key, item] of value) value.set(key, await visit(item, [...keys, key]));
    if (isList(value)) for (const [index, item] of value.entries()) value[index] = await visit(item, [...keys, index]);
    if (typeof value !== 'string') return value;
    if (insteadOfDecrypting) return insteadOfDecrypting(value, renderer, locate([]));
    try {
      return (await decrypt(context, value)) ?? value;
    } catch (cause) {
      if (!(cause instanceof BrineError)) throw cause;
      const place = [locate(keys), keys.length > 0 && `key '${keys.map(str).join(':')}'`].filter(Boolean).join(', ');
      throw new RenderError(`${place && `${place}: `}${cause.message}`, { cause });
    }
  };
  return visit(data, []);
}
