import { basename, resolve } from 'node:path';
import { which } from '@brine/runtime';
import {
  type Args,
  ArgumentError,
  defineFunction,
  ExecutionError,
  type ExecutionFunction,
  type ExecutionModule,
  type Params,
  param,
} from '@brine/sdk';
import type { PlainRecord } from '@brine/value';
import { longOptions, outputOf, redactUrls } from '../shared/commands/tool.ts';
import { isFolder } from '../shared/fs/paths.ts';
import { configParams, GitConfig, valuesOf } from './config.ts';
import { Git, type GitSettings, linesOf, parseRefs, refsUnder, withoutPassword } from './git.ts';
import { initRepository } from './init.ts';
import { account, flag, gitName, https, identity, initParams, output_encoding, remote, url, words } from './params.ts';

const cwd = param.text('The full path of the repository.');
const rev = gitName('A revision.');
const force = flag('Pass `--force`.');
const filename = param.text('A file of the repository.');
const options = { opts: words('More options for the subcommand.'), git_opts: words('Options for git itself.') };
const ignore_retcode = param.ignored('A failure is raised, not logged.');
const saltenv = param.text('The environment of a `salt://` identity.').optional();
const running = { ...options, ...account };
const reporting = { ignore_retcode, output_encoding };
const common = { ...account, ...reporting };
const online = { identity, saltenv };
// How most of Salt's signatures end, for a subcommand that stays on this machine and for one that reaches a remote.
const locally = { ...running, ...reporting };
const remotely = { ...running, identity, ignore_retcode, saltenv };
const configPlace = { cwd: cwd.optional(), ...common, global: configParams.global };
const redact_auth = flag('Hide user names and passwords in addresses.', true);
const diffParams = {
  item1: rev.optional(),
  item2: rev.optional(),
  ...running,
  no_index: flag('Compare two files, which need not be in the repository.'),
  cached: flag('Compare what is staged.'),
  paths: param.commaList('Only these files.').default([]),
  output_encoding,
};
const notStored = param.unsupported('credentials are not stored in a repository');
const remoteSetParams = {
  cwd,
  url,
  remote,
  ...account,
  https_user: notStored,
  https_pass: notStored,
  push_url: param.text('Another address for pushing.').optional(),
  push_https_user: notStored,
  push_https_pass: notStored,
};
const given = (...items: (string | undefined)[]): string[] => items.filter((item) => item !== undefined);

/** A function whose arguments, with those that all share, say where and how git runs. */
function withGit<P extends Params>(
  doc: string,
  params: P,
  run: (git: Git, args: Args<P>) => ReturnType<ExecutionFunction['run']>,
): ExecutionFunction {
  return {
    doc,
    params: { ...params, ...common },
    run: (args, context) => run(new Git(context, args as GitSettings), args as Args<P>),
  };
}

/** A subcommand that gives its output. `opts` follows the first word. */
function subcommand<P extends Params>(doc: string, params: P, argv: (args: Args<P>) => string[]): ExecutionFunction {
  return withGit(doc, { cwd, ...params, ...options, ...online }, (git, args) => {
    const [command = '', ...rest] = argv(args as Args<P>);
    return git.online(command, ...(args as Args<typeof options>).opts, ...rest);
  });
}

async function remotes(git: Git, redact: boolean): Promise<Record<string, Record<string, string>>> {
  const found = new Map<string, Record<string, string>>();
  const listing = await git.run('remote', '--verbose');
  for (const [, name = '', address = '', use = ''] of listing.matchAll(/^(.+)\t(.*) \((fetch|push)\)/gm)) {
    found.set(name, { ...found.get(name), [use]: redact ? redactUrls(address) : address });
  }
  return Object.fromEntries(found);
}

const STATUSES: Record<string, string> = { M: 'modified', D: 'deleted', A: 'new', '?': 'untracked' };

async function status(git: Git): Promise<Record<string, string[]>> {
  const files: Record<string, string[]> = {};
  for (const entry of (await git.run('status', '--porcelain', '-z', '--no-renames')).split('\0').filter(Boolean)) {
    const code = entry.slice(0, 2).trim();
    const kind = STATUSES[code.charAt(0)] ?? code;
    files[kind] ??= [];
    files[kind].push(entry.slice(3));
  }
  return files;
}

async function listWorktrees(git: Git, wanted: (isStale: boolean) => boolean): Promise<PlainRecord> {
  const found: Record<string, PlainRecord> = {};
  const listing = await git.run('worktree', 'list', '--porcelain');
  for (const [, path = '', HEAD = '', branch = null] of listing.matchAll(
    /^worktree (.+)\nHEAD (\w+)\n(?:branch refs\/heads\/(.+))?/gm,
  )) {
    const stale = !isFolder(path);
    if (!wanted(stale)) continue;
    const tags = branch === null ? linesOf(await git.run('tag', '--points-at', HEAD)) : [];
    found[path] = { stale, HEAD, detached: branch === null, branch, ...(tags.length > 0 && { tags }) };
  }
  return found;
}

/** For subcommands that report on standard error. */
async function runTalking(git: Git, ...args: string[]): Promise<string> {
  const result = await git.attempt(args);
  return [result.stderr, outputOf(git.context, `git ${args[0]}`, result)].filter(Boolean).join('\n');
}

const mergeBaseParams = {
  cwd,
  refs: param.commaList('The revisions.').default([]),
  octopus: flag('The best common ancestor of all of them.'),
  is_ancestor: flag('Whether the first of two is an ancestor of the second.'),
  independent: flag('Those that no other one can reach.'),
  fork_point: gitName('Where a revision left this branch.').optional(),
  ...locally,
  all: flag('Every merge base.'),
};

async function mergeBase(git: Git, args: Args<typeof mergeBaseParams>): Promise<boolean | string | string[]> {
  const { refs, octopus, is_ancestor, independent, fork_point, all } = args;
  const flags = longOptions({ octopus, 'is-ancestor': is_ancestor, independent, 'fork-point': !!fork_point, all });
  const found = await git.ask('merge-base', ...flags, ...args.opts, '--', ...given(fork_point), ...refs);
  if (is_ancestor) return found !== undefined;
  return all || independent ? linesOf(found ?? '') : (found ?? '');
}

const config_get_regexp = defineFunction({
  doc: 'The settings whose names match a regular expression, with their values.',
  params: { key: configParams.key, value_regex: configParams.value_regex, ...configPlace },
  run: async (args, context) =>
    Object.fromEntries(await new GitConfig(context, args).matching(args.key, args.value_regex)),
});

export const gitFunctions: ExecutionModule = {
  doc: 'Git repositories.',
  unavailable: () => (which('git') ? undefined : 'The git program is not installed.'),
  functions: {
    add: subcommand('Stages a file.', { filename, ...locally }, (args) => ['add', '--verbose', '--', args.filename]),
    rm: subcommand('Removes a file.', { filename, ...locally }, (args) => ['rm', '--', args.filename]),
    checkout: subcommand('Checks out a revision.', { rev: rev.optional(), force, ...locally }, (args) => [
      'checkout',
      ...longOptions({ force: args.force }),
      ...given(args.rev),
    ]),
    commit: subcommand(
      'Records a commit.',
      { message: param.text('Its message.'), ...running, filename: filename.optional(), ...reporting },
      (args) => ['commit', `--message=${args.message}`, '--', ...given(args.filename)],
    ),
    merge: subcommand('Merges a revision.', { rev: rev.optional(), ...running, identity, ...reporting }, (args) => [
      'merge',
      ...given(args.rev),
    ]),
    pull: subcommand('Fetches and merges.', remotely, () => ['pull']),
    push: subcommand('Pushes to a remote.', { remote: remote.optional(), ref: rev.optional(), ...remotely }, (args) => [
      'push',
      ...given(args.remote, args.ref),
    ]),
    rebase: subcommand('Rebases onto a revision.', { rev: rev.default('master'), ...locally }, (args) => [
      'rebase',
      args.rev,
    ]),
    reset: subcommand('Runs `git reset`.', { ...running, identity, ...reporting }, () => ['reset']),
    rev_parse: subcommand('Runs `git rev-parse`.', { rev: rev.optional(), ...locally }, (args) => [
      'rev-parse',
      ...given(args.rev),
    ]),
    diff: subcommand('The differences between revisions.', diffParams, (args) => [
      'diff',
      ...longOptions({ 'no-index': args.no_index, cached: args.cached }),
      ...given(args.item1, args.item2),
      ...(args.paths.length > 0 ? ['--', ...args.paths] : []),
    ]),
    stash: withGit(
      'Runs `git stash`.',
      { cwd, action: gitName('Its subcommand.').default('save'), ...options },
      (git, { action, opts }) => git.run('stash', action, ...opts),
    ),
    submodule: withGit(
      'Runs `git submodule`.',
      { cwd, command: gitName('Its subcommand.'), ...remotely },
      (git, { command, opts }) => git.online('submodule', command, ...opts),
    ),
    branch: withGit(
      'Makes a branch, or with `opts` moves or deletes one.',
      { cwd, name: gitName('The branch.').optional(), ...options },
      (git, { name, opts }) => git.run('branch', ...opts, ...given(name)).then(() => true),
    ),
    clone: withGit(
      'Clones a repository into `cwd`, or into `name` below it.',
      {
        cwd,
        url,
        name: param.text('A folder below `cwd`.').optional(),
        ...running,
        identity,
        ...https,
        ignore_retcode,
        saltenv,
      },
      async (git, args) => {
        const parent = git.in(args.name === undefined ? undefined : args.cwd);
        await parent.online('clone', ...args.opts, '--', git.url, args.name ?? args.cwd);
        return true;
      },
    ),
    init: withGit('Makes a repository.', { cwd, bare: flag('Make it bare.'), ...initParams, ...options }, (git, args) =>
      initRepository(git, args.cwd, args),
    ),
    fetch: withGit(
      'Fetches from a remote, and lists the new and updated branches and tags.',
      {
        cwd,
        remote: remote.optional(),
        force,
        refspecs: param.commaList('What to fetch.').default([]),
        ...remotely,
      },
      async (git, args) => {
        const before = await git.refs();
        const flags = [...longOptions({ force: args.force }), ...args.opts];
        await git.online('fetch', ...flags, '--', ...given(args.remote), ...args.refspecs);
        const after = await git.refs();
        const report = Object.entries({ branches: 'refs/remotes/', tags: 'refs/tags/' }).flatMap(([kind, prefix]) => {
          const old = refsUnder(before, prefix);
          const changed = [...refsUnder(after, prefix)].filter(([name, id]) => old.get(name) !== id);
          const label = (name: string): string => (kind === 'tags' ? name : name.replace(/^[^/]*\//, ''));
          const added = changed.filter(([name]) => !old.has(name)).map(([name]) => label(name));
          const moved = changed.filter(([name]) => old.has(name) && label(name) !== 'HEAD');
          const updates = Object.fromEntries(moved.map(([name, id]) => [label(name), { old: old.get(name), new: id }]));
          return [
            ...(added.length ? [[`new ${kind}`, added]] : []),
            ...(moved.length ? [[`updated ${kind}`, updates]] : []),
          ];
        });
        return Object.fromEntries(report);
      },
    ),
    tag: withGit(
      'Makes a tag, which is annotated if it has a message.',
      {
        cwd,
        name: gitName('The tag.'),
        ref: rev.default('HEAD'),
        message: param.text('Its message.').optional(),
        ...locally,
      },
      (git, { name, ref, message, opts }) => git.run('tag', ...longOptions({ message }), ...opts, name, ref),
    ),
    archive: withGit(
      'Writes the files of a revision to a tar or zip archive.',
      {
        cwd,
        output: param.text('The archive. Its ending chooses the format.'),
        rev: rev.default('HEAD'),
        prefix: param.text('Put before each name, such as `app/`.').optional(),
        git_opts: options.git_opts,
        ...common,
        format: param.text('The format, whatever the ending.').optional(),
      },
      (git, { output, prefix, format, rev: ref }) =>
        git.run('archive', ...longOptions({ prefix, format, output }), ref).then(() => true),
    ),
    discard_local_changes: withGit(
      'Undoes the changes that are not staged, and gives their diff.',
      { cwd, path: param.text('Only in this file or folder.').default('.') },
      async (git, { path }) => {
        const diff = await git.run('diff', '--', path);
        await git.run('checkout', '--', path);
        return diff;
      },
    ),
    symbolic_ref: subcommand(
      'Reads or sets a symbolic ref.',
      { ref: gitName('The ref, such as `HEAD`.'), value: gitName('What it is to point at.').optional(), ...locally },
      (args) => ['symbolic-ref', ...given(args.ref, args.value)],
    ),
    merge_base: withGit('The common ancestors of revisions.', mergeBaseParams, mergeBase),
    merge_tree: withGit(
      'What a merge of two revisions would give. It changes nothing.',
      { cwd, ref1: rev, ref2: rev, base: gitName('Default: their merge base.').optional() },
      async (git, { ref1, ref2, base }) =>
        git.run('merge-tree', base ?? (await git.run('merge-base', ref1, ref2)), ref1, ref2),
    ),
    list_worktrees: withGit(
      'The checkouts of a repository, by path.',
      {
        cwd,
        stale: flag('Those whose folder is gone, instead.'),
        ...account,
        output_encoding,
        all: flag('Both kinds.'),
      },
      (git, { stale, all }) => listWorktrees(git, (isStale) => all || isStale === stale),
    ),
    worktree_add: withGit(
      'Makes a further checkout, on a new branch.',
      {
        cwd,
        worktree_path: param.text('Its folder.'),
        ref: rev.optional(),
        reset_branch: flag('Reset the branch if it exists.'),
        force,
        detach: flag('Make no branch.'),
        ...locally,
        branch: gitName("The branch. Default: the folder's name.").optional(),
      },
      (git, { worktree_path: path, ref, reset_branch, detach, branch, ...args }) => {
        if (detach && branch) throw new ArgumentError("Only one of 'branch' and 'detach' is allowed");
        const head = detach ? ['--detach'] : [reset_branch ? '-B' : '-b', branch ?? basename(path)];
        const flags = [...head, ...longOptions({ force: args.force }), ...args.opts];
        return runTalking(git, 'worktree', 'add', ...flags, '--', path, ...given(ref));
      },
    ),
    worktree_prune: withGit(
      'Forgets the checkouts whose folder is gone.',
      {
        cwd,
        dry_run: flag('Only name them.'),
        verbose: flag('Name them.', true),
        expire: param.text('Only those older than this, such as `1.day.ago`.').optional(),
        ...locally,
      },
      (git, { dry_run, verbose, expire, opts }) =>
        runTalking(git, 'worktree', 'prune', ...longOptions({ 'dry-run': dry_run, verbose, expire }), ...opts),
    ),
    worktree_rm: withGit(
      'Removes a further checkout, with any changes in it. The main one is refused.',
      { cwd, user: account.user, output_encoding },
      (git, args) => git.run('worktree', 'remove', '--force', '--', resolve(args.cwd)).then(() => true),
    ),
    current_branch: withGit('The branch that is checked out, or `HEAD`.', { cwd }, async (git) => {
      return (await git.currentBranch()) ?? 'HEAD';
    }),
    describe: withGit('A name for a revision, from the nearest tag.', { cwd, rev: rev.default('HEAD') }, (git, args) =>
      git.run('describe', '--always', args.rev),
    ),
    revision: withGit(
      'The id of a revision.',
      { cwd, rev: rev.default('HEAD'), short: flag('Abbreviate it.') },
      (git, args) => git.run('rev-parse', '--verify', ...longOptions({ short: args.short }), args.rev),
    ),
    is_worktree: withGit('Whether a folder is in a checkout.', { cwd }, async (git, args) => {
      if (!isFolder(args.cwd)) return false;
      const question = ['rev-parse', '--is-inside-work-tree'];
      if ((await git.attempt(question)).stderr.includes('not a git repository')) return false;
      return (await git.run(...question)) === 'true';
    }),
    list_branches: withGit('The branches.', { cwd, remote: flag("The remotes' instead.") }, async (git, args) => [
      ...refsUnder(await git.refs(), args.remote ? 'refs/remotes/' : 'refs/heads/').keys(),
    ]),
    list_tags: withGit('The tags.', { cwd }, async (git) => linesOf(await git.run('tag', '--list'))),
    status: withGit('The files that are changed or untracked, by kind.', { cwd }, status),
    remotes: withGit('The remotes and their addresses.', { cwd, ...account, redact_auth }, (git, args) =>
      remotes(git, args.redact_auth),
    ),
    remote_get: withGit('The addresses of a remote.', { cwd, remote, ...account, redact_auth }, async (git, args) => {
      const found = (await remotes(git, args.redact_auth))[args.remote];
      if (!found)
        throw new ExecutionError(`Remote '${args.remote}' not present in git checkout located at ${args.cwd}`);
      return found;
    }),
    remote_set: withGit(
      'Adds a remote, or changes its address. A password in the address is not stored.',
      remoteSetParams,
      async (git, { remote: name, push_url }) => {
        await git.run('remote', Object.hasOwn(await remotes(git, true), name) ? 'set-url' : 'add', '--', name, git.url);
        if (push_url) await git.run('remote', 'set-url', '--push', '--', name, withoutPassword(push_url));
        return (await remotes(git, true))[name] ?? null;
      },
    ),
    remote_refs: withGit(
      'The refs of a remote repository.',
      {
        url,
        heads: flag('Only branches.'),
        tags: flag('Only tags.'),
        ...account,
        identity,
        ...https,
        ...reporting,
        filter: param.text('Only the refs that match this pattern.').optional().unlessEmpty(),
        saltenv,
      },
      async (git, { heads, tags, filter }) => {
        const listing = await git.online('ls-remote', ...longOptions({ heads, tags }), '--', git.url, ...given(filter));
        return Object.fromEntries(parseRefs(listing));
      },
    ),
    ls_remote: withGit(
      'The refs of a remote, given by name or address.',
      { cwd: cwd.optional(), remote, ref: rev.optional(), ...running, identity, ...https, ...reporting, saltenv },
      async ({ context, settings }, args) => {
        const git = new Git(context, { ...settings, url: args.remote });
        return Object.fromEntries(
          parseRefs(await git.online('ls-remote', ...args.opts, '--', git.url, ...given(args.ref))),
        );
      },
    ),
    version: withGit("Git's version.", { versioninfo: flag('As a list of numbers.') }, async (git, args) => {
      const version = /\d+(\.\d+)+/.exec(await git.run('version'))?.[0] ?? '';
      return args.versioninfo ? version.split('.').map(Number) : version;
    }),
    config_get: defineFunction({
      doc: 'The value of a setting, or None.',
      params: { key: configParams.key, ...configPlace, all: flag('Give all of its values.') },
      async run(args, context) {
        const values = await new GitConfig(context, args).values(args.key);
        return args.all && values.length > 0 ? values : (values.at(-1) ?? null);
      },
    }),
    config_get_regexp,
    config_get_regex: config_get_regexp,
    config_set: defineFunction({
      doc: 'Sets a setting, and gives its values.',
      params: { key: configParams.key, ...configParams.values, ...configPlace, add: flag('Keep the old values.') },
      async run(args, context) {
        const config = new GitConfig(context, args);
        await config.set(args.key, valuesOf(args), args.add);
        return config.values(args.key);
      },
    }),
    config_unset: defineFunction({
      doc: 'Removes a setting.',
      params: {
        key: configParams.key,
        value_regex: configParams.value_regex,
        ...configPlace,
        all: flag('Every value.'),
      },
      run: (args, context) => new GitConfig(context, args).unset(args.key, args.value_regex, args.all).then(() => true),
    }),
  },
};
