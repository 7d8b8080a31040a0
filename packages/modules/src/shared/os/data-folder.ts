import { accessSync, constants } from 'node:fs';
import { dirname, join } from 'node:path';
import { errorCode } from '@brine/runtime';
import { type Context, optionsOf } from '@brine/sdk';

type Configured = Pick<Context, 'opts'>;

export const cacheFolder = ({ opts }: Configured, name: string): string => join(optionsOf(opts).cachedir, name);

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
export function dataFolder(context: Configured, name: string): string {
  const folder = optionsOf(context.opts).__data_dir;
  return folder && mayWriteBelow(folder) ? join(folder, name) : cacheFolder(context, name);
}
