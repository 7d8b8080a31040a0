import { defineState, param, pending, type StateModule, settled, unlessBlocked } from '@brine/sdk';
import { outputOf, redactUrls } from '../shared/commands/tool.ts';
import { installChecked, stillNeeded, upgradeAll } from './installing.ts';
import { uninstall } from './operations.ts';
import { installParams, place, requirements, saltenv, transport } from './params.ts';
import { canonicalName, installedIn, outdatedIn } from './pip.ts';
import { isMet, parseRequirement } from './requirement.ts';

const name = param.text('The requirement, such as `django>=4,<5`.');
const ALREADY = 'All specified packages are already installed';

const installed = defineState({
  doc: 'Makes sure that Python packages are installed.',
  params: { name, ...installParams, repo: param.text('An address to install `name` from.').optional().unlessEmpty() },
  plan: (args, context) =>
    unlessBlocked(`Python package ${redactUrls(args.name)} is set to be installed`, async () => {
      const byName = args.requirements.length === 0 && args.editable.length === 0;
      const pkgs = args.pkgs ?? (byName ? [args.name] : []);
      const needed = await stillNeeded(context, { ...args, pkgs });
      if (!needed) return settled(pkgs.length + args.editable.length > 0 ? ALREADY : 'No packages to install provided');
      const request = args.repo && !args.pkgs ? { ...needed, pkgs: [args.repo] } : needed;
      const present = await installedIn(context, args);
      const wanted = pkgs.map(parseRequirement);
      const met = await Promise.all(wanted.map((requirement) => isMet(requirement, present)));
      const expected = [
        ...pkgs
          .filter((_, at) => !met[at] || !met.includes(false))
          .map((text) => `Python package ${text} is set to be installed`),
        ...args.requirements.map((file) => `Requirements file '${file}' will be processed.`),
        ...args.editable.map(
          (project) => `Package will be installed in editable mode (i.e. setuptools "develop mode") from ${project}.`,
        ),
      ];
      return pending(redactUrls(expected.join('\n')), {}, async () => {
        const { added } = await installChecked(context, request);
        if (added.length === 0) return { comment: byName ? ALREADY : 'Requirements were already installed.' };
        const names = new Set(wanted.map((requirement) => canonicalName(requirement.name ?? '')));
        const asked = added.filter((pin) => names.has(canonicalName(pin.replace(/==.*/, ''))));
        const shown = byName && (asked.length === 0 || names.has('')) ? added : asked;
        return {
          comment: 'All packages were successfully installed',
          changes: {
            ...Object.fromEntries(shown.map((pin) => [pin, 'Installed'])),
            ...(args.requirements.length > 0 && { requirements: true }),
            ...(args.editable.length > 0 && { editable: true }),
          },
        };
      });
    }),
});

const removed = defineState({
  doc: 'Makes sure that a Python package is not installed.',
  params: { name, requirements, ...place, ...transport, saltenv },
  plan: (args, context) =>
    unlessBlocked(`Package ${args.name} is set to be removed`, async () => {
      const requirement = parseRequirement(args.name);
      const before = await installedIn(context, args);
      const isThere = await isMet({ ...requirement, specifier: requirement.specifier ?? '' }, before);
      if (!isThere && args.requirements.length === 0) return settled('Package is not installed.');
      return pending(`Package ${args.name} is set to be removed`, {}, async () => {
        const pkgs = isThere && requirement.name ? [requirement.name] : [];
        const result = await uninstall(context, { ...args, pkgs });
        outputOf(context, 'pip uninstall', result);
        const after = await installedIn(context, args);
        const gone = [...before].filter(([key]) => !after.has(key)).map(([, item]) => item.name);
        if (pkgs.some((pkg) => after.has(canonicalName(pkg)))) {
          return { result: false, comment: `Could not remove package: ${result.stderr || result.stdout}` };
        }
        if (gone.length === 0) return { comment: 'Package is not installed.' };
        const labels = args.requirements.length > 0 ? gone : [args.name];
        return {
          comment: 'Package was successfully removed.',
          changes: Object.fromEntries(labels.map((label) => [label, 'Removed'])),
        };
      });
    }),
});

const uptodate = defineState({
  doc: 'Makes sure that every Python package is at its newest version.',
  params: { name: param.text('Not used.'), ...place },
  plan: (args, context) =>
    unlessBlocked('System update will be performed', async () => {
      if ((await outdatedIn(context, args)).length === 0) return settled('System is already up-to-date.');
      return pending('System update will be performed', {}, async () => ({
        comment: 'Upgrade successful.',
        changes: await upgradeAll(context, args),
      }));
    }),
});

export const pipStates: StateModule = { doc: 'Python packages.', functions: { installed, removed, uptodate } };
