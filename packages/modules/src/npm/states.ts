import { defineState, param, pending, type StateModule, settled, unlessBlocked } from '@brine/sdk';
import { redactUrls } from '../shared/commands/tool.ts';
import { installPackages, listPackages, npm, npmParams, type Summary, satisfying } from './npm.ts';

const { pkg, pkgs, dir, user, registry, env } = npmParams;
const isChange = ({ added, removed, changed }: Summary): boolean => added + removed + changed > 0;

const installed = defineState({
  doc: 'Makes sure that packages are installed.',
  params: {
    name: pkg,
    pkgs,
    dir,
    user,
    force_reinstall: param.flag('Install even what is already there.').default(false),
    registry,
    env,
  },
  plan: (args, context) =>
    unlessBlocked(`NPM package(s) '${redactUrls(args.name)}' are set to be installed`, async () => {
      const specs = args.pkgs ?? [args.name];
      const before = await listPackages(context, args);
      const found = await Promise.all(specs.map((spec) => satisfying(spec, before)));
      const needed = specs.filter((_, at) => args.force_reinstall || !found[at]);
      const all = redactUrls(specs.join(', '));
      if (needed.length === 0) return settled(`Package(s) '${all}' satisfied by ${found.join(', ')}`);
      const changes = { old: [], new: needed.map(redactUrls) };
      return pending(`NPM package(s) '${changes.new.join(', ')}' are set to be installed`, changes, async () => {
        await installPackages(context, args, needed);
        const after = await listPackages(context, args);
        const isSame = JSON.stringify([...before]) === JSON.stringify([...after]);
        if (isSame && !args.force_reinstall) return { comment: `Package(s) '${all}' already installed` };
        return { comment: `Package(s) '${changes.new.join(', ')}' successfully installed`, changes };
      });
    }),
});

const removed = defineState({
  doc: 'Makes sure that a package is not installed.',
  params: { name: pkg, dir, user },
  plan: (args, context) =>
    unlessBlocked(`Package '${args.name}' is set to be removed`, async () => {
      const { name } = args;
      const found = await satisfying(name, await listPackages(context, args));
      if (!found) return settled(`Package '${name}' is not installed`);
      return pending(`Package '${name}' is set to be removed`, {}, async () => {
        await npm(context, args, ['uninstall', '--no-audit'], [found.replace(/@[^@]*$/, '')]);
        return { comment: `Package '${name}' was successfully removed`, changes: { [name]: 'Removed' } };
      });
    }),
});

const bootstrap = defineState({
  doc: "Makes sure that the dependencies in a project's package.json are installed.",
  params: { name: param.text('The project.'), user, silent: param.ignored("Npm's output is shown if it fails.") },
  plan: (args, context) =>
    unlessBlocked(`${args.name} is set to be bootstrapped`, async () => {
      const place = { dir: args.name, user: args.user };
      if (!isChange(await installPackages(context, place, [], true)))
        return settled('Directory is already bootstrapped');
      return pending(`${args.name} is set to be bootstrapped`, {}, async () => {
        if (!isChange(await installPackages(context, place, [])))
          return { comment: 'Directory is already bootstrapped' };
        return { comment: 'Directory was successfully bootstrapped', changes: { [args.name]: 'Bootstrapped' } };
      });
    }),
});

export const npmStates: StateModule = { doc: 'Node.js packages.', functions: { installed, removed, bootstrap } };
