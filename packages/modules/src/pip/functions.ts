import { type Context, defineFunction, type ExecutionModule, param } from '@brine/sdk';
import type { CommandResult } from '../shared/commands/run.ts';
import { upgradeAll } from './installing.ts';
import { install, uninstall } from './operations.ts';
import { installParams, pkgs, place, requirements, saltenv, transport } from './params.ts';
import { canonicalName, installedIn, outdatedIn, readPip } from './pip.ts';

const { bin_env, user, cwd, env_vars, use_vt } = place;
const pkg = param.text('The name of a package.');

function failingJob(context: Context, result: CommandResult): CommandResult {
  if (result.retcode !== 0) context.job.retcode = 1;
  return result;
}

export const pipFunctions: ExecutionModule = {
  doc: 'Python packages, in a virtual environment or on the system.',
  functions: {
    install: defineFunction({
      doc: "Installs packages, and gives pip's output and exit status.",
      params: installParams,
      lenient: true,
      run: async (args, context) => failingJob(context, await install(context, args)),
    }),
    uninstall: defineFunction({
      doc: "Removes packages, and gives pip's output and exit status.",
      params: { pkgs, requirements, bin_env, ...transport, user, cwd, saltenv, use_vt, env_vars },
      run: async (args, context) => failingJob(context, await uninstall(context, args)),
    }),
    freeze: defineFunction({
      doc: 'The installed packages, as lines of a requirements file.',
      params: { bin_env, user, cwd, use_vt, env_vars },
      lenient: true,
      run: async (args, context) => (await readPip(context, args, 'freeze', '--all')).split('\n').filter(Boolean),
    }),
    list: defineFunction({
      doc: 'The installed packages and their versions.',
      params: { prefix: param.text('Only names that begin with this.').default(''), ...place },
      lenient: true,
      async run(args, context) {
        const found = [...(await installedIn(context, args))].filter(([key]) =>
          key.startsWith(canonicalName(args.prefix)),
        );
        return Object.fromEntries(found.map(([, { name, version }]) => [name, version]));
      },
    }),
    version: defineFunction({
      doc: "Pip's version.",
      params: { bin_env, cwd, user },
      run: async (args, context) => /^pip (\S+)/.exec(await readPip(context, args, '--version'))?.[1] ?? null,
    }),
    is_installed: defineFunction({
      doc: 'Whether a package is installed.',
      params: { pkgname: pkg, ...place },
      run: async (args, context) => (await installedIn(context, args)).has(canonicalName(args.pkgname)),
    }),
    list_upgrades: defineFunction({
      doc: 'The packages that have a newer version, with that version.',
      params: place,
      run: async (args, context) =>
        Object.fromEntries((await outdatedIn(context, args)).map((item) => [item.name, item.latest_version])),
    }),
    upgrade_available: defineFunction({
      doc: 'Whether a package has a newer version.',
      params: { pkg, ...place },
      run: async (args, context) =>
        (await outdatedIn(context, args)).some(({ name }) => canonicalName(name) === canonicalName(args.pkg)),
    }),
    upgrade: defineFunction({
      doc: 'Upgrades every package.',
      params: { bin_env, user, cwd, use_vt, env_vars },
      run: async (args, context) => ({ changes: await upgradeAll(context, args), result: true, comment: '' }),
    }),
  },
};
