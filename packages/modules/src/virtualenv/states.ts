import {
  type Args,
  type Context,
  defineState,
  ExecutionError,
  type Plan,
  param,
  pending,
  type StateModule,
  settled,
  unlessBlocked,
} from '@brine/sdk';
import type { PlainRecord } from '@brine/value';
import { installChecked, stillNeeded } from '../pip/installing.ts';
import { goneFromPip, type PipRequest, installParams as pip, pkgs, place, requirements } from '../pip/params.ts';
import { readPip } from '../pip/pip.ts';
import { outputOf } from '../shared/commands/tool.ts';
import { isFile } from '../shared/fs/paths.ts';
import { askInterpreter, createEnvironment, createParams, interpreterOf } from './create.ts';

const params = {
  name: param.text('The full path of the environment.'),
  ...createParams,
  requirements,
  pip_pkgs: pkgs,
  cwd: place.cwd,
  env_vars: place.env_vars,
  use_vt: place.use_vt,
  use_wheel: pip.use_wheel,
  no_use_wheel: pip.no_use_wheel,
  no_binary: pip.no_binary,
  index_url: pip.index_url,
  extra_index_url: pip.extra_index_url,
  pre_releases: pip.pre_releases,
  no_deps: pip.no_deps,
  proxy: pip.proxy,
  pip_exists_action: pip.exists_action,
  pip_ignore_installed: pip.ignore_installed,
  pip_upgrade: pip.upgrade,
  pip_no_cache_dir: pip.no_cache_dir,
  pip_cache_dir: pip.cache_dir,
  pip_download: goneFromPip,
  pip_download_cache: pip.download_cache,
  process_dependency_links: goneFromPip,
};

const pipRequest = (args: Args<typeof params>): PipRequest => ({
  ...args,
  bin_env: args.name,
  pkgs: args.pip_pkgs,
  exists_action: args.pip_exists_action,
  ignore_installed: args.pip_ignore_installed,
  upgrade: args.pip_upgrade,
  no_cache_dir: args.pip_no_cache_dir,
  cache_dir: args.pip_cache_dir ?? args.pip_download_cache,
});

async function planManaged(args: Args<typeof params>, context: Context): Promise<Plan> {
  const { name, user } = args;
  const request = pipRequest(args);
  // A creation that failed half-way leaves an interpreter, but no scripts.
  const exists = isFile(interpreterOf(name)) && isFile(`${name}/bin/activate`);
  const keeps = exists && !args.clear;
  if (keeps && !(await stillNeeded(context, request))) return settled('virtualenv exists');
  const action = exists ? 'cleared' : 'created';
  const expected = keeps
    ? `Packages of virtualenv ${name} are set to be checked`
    : `Virtualenv ${name} is set to be ${action}`;

  async function create(): Promise<PlainRecord> {
    const old = exists && {
      cleared_packages: (await readPip(context, request, 'freeze', '--all')).split('\n'),
      old: await askInterpreter(context, name, user, '-V'),
    };
    outputOf(context, 'Creating the virtualenv', await createEnvironment(context, name, args));
    return { ...old, new: await askInterpreter(context, name, user, '-V') };
  }

  return pending(expected, {}, async () => {
    const changes = keeps ? {} : await create();
    const comment = keeps ? 'virtualenv exists' : exists ? 'Cleared existing virtualenv' : 'Created new virtualenv';
    try {
      const needed = await stillNeeded(context, request);
      const { added, replaced } = needed ? await installChecked(context, needed) : { added: [], replaced: [] };
      const packages = { new: added, old: replaced.length > 0 ? replaced : '' };
      return { comment, changes: { ...changes, ...(added.length > 0 && { packages }) } };
    } catch (error) {
      if (!(error instanceof ExecutionError)) throw error;
      return { result: false, comment: `${comment}\n${error.message}`, changes };
    }
  });
}

const managed = defineState({
  doc: 'Makes sure that a virtual environment exists, with its packages.',
  params,
  plan: (args, context) =>
    unlessBlocked(`Virtualenv ${args.name} is set to be changed`, () => planManaged(args, context)),
});

export const virtualenvStates: StateModule = {
  doc: "Python's virtual environments.",
  functions: { managed, manage: managed },
};
