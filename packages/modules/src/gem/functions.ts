import { type Args, type Context, type ExecutionFunction, type ExecutionModule, type Params, param } from '@brine/sdk';
import { Dict, type Plain, str } from '@brine/value';
import {
  changeSource,
  gem,
  gemParams,
  installGems,
  installParams,
  listGems,
  listSources,
  type Ruby,
  uninstallGems,
} from './gem.ts';

const { ruby, gem_bin, user: runas } = gemParams;
const gems = param.custom('text or list', 'Gems, parted by spaces.', (value) =>
  [value].flat().flatMap((one) => str(one).match(/\S+/g) ?? []),
);
const source_uri = param.text('The URL of a gem server.');

/** The arguments that choose the Ruby follow `params`, unless that places them. */
function withRuby<P extends Params>(
  doc: string,
  params: P,
  body: (context: Context, args: Args<P> & Ruby) => Promise<Plain>,
): ExecutionFunction {
  return {
    doc,
    params: { ...params, ruby, runas, gem_bin },
    run: (args, context) => body(context, { ...args, user: args.runas } as Args<P> & Ruby),
  };
}

export const gemFunctions: ExecutionModule = {
  doc: "Ruby's gems.",
  functions: {
    install: withRuby('Installs gems.', { gems, ruby, gem_bin, runas, ...installParams }, (context, args) =>
      installGems(context, args.gems, args),
    ),
    uninstall: withRuby('Removes every version of gems.', { gems }, (context, args) =>
      uninstallGems(context, args, args.gems),
    ),
    update: withRuby('Updates gems.', { gems }, (context, args) => gem(context, args, ['update'], args.gems)),
    update_system: withRuby(
      'Updates RubyGems itself.',
      { version: param.text('The version. Default: the newest.').default('') },
      (context, args) => gem(context, args, ['update', '--system'], args.version ? [args.version] : []),
    ),
    version: withRuby('The version of RubyGems.', {}, (context, args) => gem(context, args, ['--version'])),
    list: withRuby(
      'The installed gems, with their versions.',
      { prefix: param.text('Only those whose name matches this.').default('') },
      async (context, args) => new Dict(await listGems(context, args, args.prefix)),
    ),
    list_upgrades: withRuby('The gems that have a newer version, with that version.', {}, async (context, args) => {
      const rows = (await gem(context, args, ['outdated'])).matchAll(/^(\S+) \(\S+ < (\S+)\)/gm);
      return new Dict(Array.from(rows, ([, name = '', version = '']) => [name, version]));
    }),
    sources_list: withRuby('The gem servers.', {}, listSources),
    sources_add: withRuby('Adds a gem server.', { source_uri }, (context, args) =>
      changeSource(context, args, 'add', args.source_uri),
    ),
    sources_remove: withRuby('Removes a gem server.', { source_uri }, (context, args) =>
      changeSource(context, args, 'remove', args.source_uri),
    ),
  },
};
