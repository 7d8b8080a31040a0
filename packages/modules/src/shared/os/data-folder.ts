import { accessSync, constants } from 'node:fs';
import { dirname, join } from 'node:path';
import { errorCode } from '@brine/runtime';
import type { Context } from '@brine/sdk';
import { str } from '@brine/value';

type Options = Pick<Context, 'opts'>;

export const cacheFolder = ({ opts }: Options, name: string): string =>
  join(str(opts.get('cachedir') ?? '/var/cache/salt/minion'), name);

function mayWriteBelow(folder: string): boolean {
  try {
    accessSync(folder, constants.W_OK);
    return true;
  } catch (error) {
    return errorCode(error) === 'ENOENT' && mayWriteBelow(dirname(folder));
  }
}

/**
 * A place for what must outlive the deletion of `cachedir`. A user whose configuration was written for Salt may have
 * been given no other folder to write in.
 */
export function dataFolder(context: Options, name: string): string {
  const folder = context.opts.get('__data_dir');
  return typeof folder === 'string' && mayWriteBelow(folder) ? join(folder, name) : cacheFolder(context, name);
}
