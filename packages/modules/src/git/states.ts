import { defineState, failed, param, pending, type StateModule, settled, unlessBlocked } from '@brine/sdk';
import { equals } from '@brine/value';
import { redactUrls } from '../shared/commands/tool.ts';
import { guardPaths } from '../shared/planning.ts';
import {
  clearOut,
  cloneChange,
  cloneInto,
  isOccupied,
  openTarget,
  repositoryKind,
  requireRoom,
  switchTo,
  wouldStrandCommits,
} from './checkout.ts';
import { configParams, GitConfig, valuesOf } from './config.ts';
import { detached } from './detached.ts';
import { initRepository } from './init.ts';
import { latest } from './latest.ts';
import { account, flag, gitName, https, identity, initParams, output_encoding, target, url } from './params.ts';

const configPlace = {
  repo: param.text('The repository, unless `global` is set.').optional().unlessEmpty(),
  ...account,
  output_encoding,
  global: configParams.global,
};

const present = defineState({
  doc: 'Makes sure that a repository exists.',
  params: {
    name: target,
    force: flag('Remove the contents of a folder that is not a repository.'),
    bare: flag('Make a bare repository.', true),
    ...initParams,
    ...account,
    output_encoding,
  },
  plan(args, context) {
    const { name } = args;
    const git = openTarget(context, args, name);
    const found = repositoryKind(name);
    if (found === (args.bare ? 'bare' : 'worktree')) return settled('');
    if (found && !args.force) return failed(`${name} is ${args.bare ? 'not ' : ''}a bare repository`);
    requireRoom(name, args.force, 'force');
    const forced = isOccupied(name);
    const changes = { new: name, ...(forced && { 'forced init': true }) };
    if (forced) guardPaths(context, [name]);
    const what = `${args.bare ? 'bare ' : ''}repository`;
    return pending(`New ${what} would be created`, changes, async () => {
      if (forced) {
        // Nothing is removed unless git can be run.
        await git.in(undefined).run('version');
        clearOut(name);
      }
      await initRepository(git, name, args);
      return { comment: `Initialized ${what} in ${name}`, changes };
    });
  },
});

const cloned = defineState({
  doc: 'Makes sure that a clone exists, and is on a branch. It is not updated.',
  params: {
    name: url,
    target,
    branch: gitName("The branch to be on. Default: the remote's, at the time of cloning.").optional().unlessEmpty(),
    ...account,
    identity,
    ...https,
    output_encoding,
  },
  plan: (args, context) =>
    unlessBlocked(`${args.target} would be checked`, async () => {
      const { target: path, branch } = args;
      const git = openTarget(context, args, path);
      if (!repositoryKind(path)) {
        if (isOccupied(path)) return failed(`Target '${path}' exists, is non-empty and is not a git repository`);
        const changes = { new: cloneChange(git) };
        return pending(`${redactUrls(git.url)} would be cloned to ${path}`, changes, async () => {
          await cloneInto(git, path, { branch });
          return { comment: `${redactUrls(git.url)} cloned to ${path}`, changes };
        });
      }
      const old = await git.currentBranch();
      const isAtTag = async () => (await git.commitOf(`refs/tags/${branch}`)) === (await git.commitOf('HEAD'));
      if (branch === undefined || branch === old || (old === undefined && (await isAtTag()))) {
        return settled(
          `Repository already exists at ${path}${branch ? ` and is checked out to branch '${branch}'` : ''}`,
        );
      }
      if (old === undefined && (await wouldStrandCommits(git, []))) {
        return failed(`${path} has commits that are on no branch, which changing to '${branch}' would lose`);
      }
      const changes = { branch: { old: old ?? null, new: branch } };
      return pending(`Branch would be changed to '${branch}'`, changes, async () => {
        if (!(await git.commitOf(branch))) await git.online('fetch');
        await switchTo(git, false, branch);
        return { comment: `Branch changed to '${branch}'`, changes };
      });
    }),
});

const config_set = defineState({
  doc: 'Makes sure that a setting has a value, or several.',
  params: { name: configParams.key, ...configParams.values, ...configPlace },
  plan: (args, context) =>
    unlessBlocked(`'${args.name}' would be set`, async () => {
      const { name } = args;
      const config = new GitConfig(context, { ...args, cwd: args.repo });
      const wanted = valuesOf(args);
      const old = await config.values(name);
      const subject = `${args.global ? 'Global key ' : ''}'${name}'`;
      if (equals(old, wanted)) return settled(`${subject} is already set`);
      const change = { old: old.length > 0 ? old : null, new: wanted };
      const verb = change.old ? 'set to' : 'added as';
      return pending(`${subject} would be ${verb} '${wanted}'`, change, async () => {
        await config.set(name, wanted);
        return { comment: `${subject} was ${verb} '${wanted}'`, changes: { [name]: change } };
      });
    }),
});

const config_unset = defineState({
  doc: 'Makes sure that settings are not there.',
  params: {
    name: param.text('A regular expression for the whole name of the setting.'),
    value_regex: configParams.value_regex,
    ...configPlace,
    all: flag('Allow several values of one setting to be removed.'),
  },
  plan: (args, context) =>
    unlessBlocked(`'${args.name}' would be unset`, async () => {
      const config = new GitConfig(context, { ...args, cwd: args.repo });
      const found = await config.matching(`^${args.name.replace(/^\^|\$$/g, '')}$`, args.value_regex);
      if (found.size === 0) return settled('No matching keys are set');
      const several = [...found].filter(([, values]) => values.length > 1).map(([key]) => key);
      if (several.length > 0 && !args.all) {
        return failed(`Multiple values match for ${several.join(', ')}. Set 'all' to True, or narrow 'value_regex'`);
      }
      const changes = Object.fromEntries(found);
      return pending(`${found.size} key(s) would have value(s) unset`, changes, async () => {
        for (const key of found.keys()) await config.unset(key, args.value_regex, args.all);
        return { comment: `${found.size} key(s) had value(s) unset`, changes };
      });
    }),
});

export const gitStates: StateModule = {
  doc: 'Git repositories and their settings.',
  functions: { latest, present, detached, cloned, config_set, config_unset },
};
