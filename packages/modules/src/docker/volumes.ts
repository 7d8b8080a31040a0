import { type Args, type Context, param } from '@brine/sdk';
import { get, type JsonObject, path, post, remove } from './engine.ts';
import { optionsParam } from './input.ts';

export const volumeParams = {
  name: param.text('The volume.'),
  driver: param.text('Its driver.').optional(),
  driver_opts: optionsParam('Options of the driver.'),
};

export const inspectVolume = (context: Context, name: string): Promise<JsonObject> =>
  get(context, path`/volumes/${name}`);

export const createVolume = (context: Context, args: Args<typeof volumeParams>): Promise<JsonObject> =>
  post(context, '/volumes/create', { body: { Name: args.name, Driver: args.driver, DriverOpts: args.driver_opts } });

export async function removeVolume(context: Context, name: string): Promise<true> {
  await remove(context, path`/volumes/${name}`);
  return true;
}
