import { existsSync } from 'node:fs';
import { type Context, ExecutionError } from '@brine/sdk';
import { Dict, isDict, messageOf } from '@brine/value';
import { dumpMsgpack } from '@brine/value/msgpack';
import { parseSaltMsgpack } from '@brine/value/salt-msgpack';
import { type KeptFile, keptFile } from '../shared/fs/kept-file.ts';
import { withLock } from '../shared/os/lock.ts';

/** In Salt's format, and taken over from Salt's place, so that a minion keeps its values when it changes over. */
const storeOf = (context: Context): KeptFile => keptFile(context, 'datastore-1', 'datastore');

async function load(context: Context): Promise<Dict> {
  const bytes = await storeOf(context).read();
  try {
    const stored = bytes?.length ? parseSaltMsgpack(bytes, bytes.length) : new Dict();
    if (!isDict(stored)) throw new ExecutionError('it holds no mapping');
    return stored;
  } catch (cause) {
    throw new ExecutionError(`Cannot read ${storeOf(context).path}: ${messageOf(cause)}. data.clear empties it.`, {
      cause,
    });
  }
}

const save = (context: Context, data: Dict): Promise<void> => storeOf(context).write(dumpMsgpack(data));

/** Taking over a store is a write, which must not undo another job's. */
export const loadData = (context: Context): Promise<Dict> =>
  existsSync(storeOf(context).path) ? load(context) : withLock(context, 'datastore', () => load(context));

export const replaceData = (context: Context, data: Dict): Promise<void> =>
  withLock(context, 'datastore', () => save(context, data));

export const editData = <T>(context: Context, edit: (data: Dict) => T): Promise<T> =>
  withLock(context, 'datastore', async () => {
    const data = await load(context);
    const result = edit(data);
    await save(context, data);
    return result;
  });
