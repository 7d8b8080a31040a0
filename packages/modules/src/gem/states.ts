import { type Context, defineState, param, type StateFunction, type StateModule, settled } from '@brine/sdk';
import { planAction } from '../shared/action-plan.ts';
import { predicting } from '../shared/commands/prerequisites.ts';
import { redactUrls } from '../shared/commands/tool.ts';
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

const name = param.text('The gem.');
const { ruby, gem_bin, user } = gemParams;

/** RubyGems judges the requirement itself. */
async function isInstalled(context: Context, args: Ruby & { name: string }, version?: string): Promise<boolean> {
  const found = await gem(
    context,
    args,
    ['list', '--exact', ...(version ? [`--version=${version}`] : [])],
    [args.name],
  );
  return found.split('\n').some((line) => line.startsWith(`${args.name} (`));
}

const installed = defineState({
  doc: 'Makes sure that a gem is installed.',
  params: { name, ruby, gem_bin, user, ...installParams },
  async plan(args, context) {
    if (await isInstalled(context, args, args.version)) return settled('Gem is already installed.');
    return planAction(
      args.name,
      'Installed',
      [`The gem ${args.name} would have been installed`, 'Gem was successfully installed', 'Could not install gem'],
      () => installGems(context, [args.name], args),
    );
  },
});

const removed = defineState({
  doc: 'Makes sure that a gem is not installed. A version that is part of Ruby itself stays.',
  params: { name, ruby, user, gem_bin },
  async plan(args, context) {
    const versions = (await listGems(context, args)).get(args.name) ?? [];
    if (versions.every((version) => version.startsWith('default: '))) return settled('Gem is not installed.');
    return planAction(
      args.name,
      'Removed',
      [`The gem ${args.name} would have been removed`, 'Gem was successfully removed.', 'Could not remove gem'],
      () => uninstallGems(context, args, [args.name]),
    );
  },
});

function source(verb: 'add' | 'remove', past: string, change: string): StateFunction {
  return defineState({
    doc: `Makes sure that a gem server is ${past}.`,
    params: { name: param.text('Its URL.'), ruby, user, gem_bin },
    async plan(args, context) {
      const bare = (url: string): string => url.replace(/\/$/, '');
      const found = (await listSources(context, args)).find((url) => bare(url) === bare(args.name));
      if ((found !== undefined) === (verb === 'add')) return settled(`Gem source is already ${past}.`);
      const shown = redactUrls(args.name);
      return planAction(
        shown,
        change,
        [
          `The gem source ${shown} would have been ${past}.`,
          `Gem source was successfully ${past}.`,
          `Could not ${verb} gem source`,
        ],
        () => changeSource(context, args, verb, found ?? args.name),
      );
    },
  });
}

export const gemStates: StateModule = {
  doc: "Ruby's gems.",
  functions: predicting((gemName) => `${redactUrls(gemName)} would be brought in line`, {
    installed,
    removed,
    sources_add: source('add', 'added', 'Installed'),
    sources_remove: source('remove', 'removed', 'Removed'),
  }),
};
