import type { Tree } from '@brine/files';
import type { Mirror } from '@brine/files/git';
import { Refusal } from '@brine/runtime';
import { param } from '@brine/sdk';
import { Dict, dict, type PlainRecord } from '@brine/value';
import type { Sources } from '../../content/sources.ts';
import { defineRunner, type Runner, type Runners } from './define.ts';

const backend = param.commaList('Only these backends or, with a `-` before each, all but these.').optional();
const place = { saltenv: param.text('The environment.').default('base'), backend };

const fetchStatus = ({ good, trouble }: Mirror): PlainRecord => ({
  fetched: good ? new Date(good.at).toISOString() : null,
  error: trouble,
});

const needless = (doc: string): Runner =>
  defineRunner({
    doc: `Does nothing: ${doc}`,
    params: { kwargs: param.keywords("Salt's keywords.") },
    run: () => new Dict(),
  });

interface FileserverParts {
  sources: Pick<Sources, 'backends' | 'gitPillar' | 'askOtherMasters'>;
}

export function fileserverRunners({ sources }: FileserverParts): Runners {
  function chosen(asked: string[] | undefined): readonly string[] {
    const { names } = sources.backends;
    if (!asked) return names;
    const words = asked.map((word) => word.replace(/git$/, 'gitfs'));
    const stranger = words.find((word) => !word.startsWith('-') && !names.includes(word));
    if (stranger)
      throw new Refusal('unknown-backend', `fileserver_backend has ${names.join(', ')}, and not ${stranger}`);
    const allBut = words.every((word) => word.startsWith('-'));
    return names.filter((name) => (allBut ? !words.includes(`-${name}`) : words.includes(name)));
  }

  const treeOf = (asked: string[] | undefined): Promise<Tree> => sources.backends.at(undefined, chosen(asked));

  return {
    'fileserver.envs': defineRunner({
      doc: "The file server's environments.",
      params: { backend, sources: param.flag('List them by backend.').default(false) },
      async run(args) {
        if (!args.sources) return (await treeOf(args.backend)).environments();
        const found = new Dict();
        for (const name of chosen(args.backend)) found.set(name, await (await treeOf([name])).environments());
        return found;
      },
    }),
    'fileserver.file_list': defineRunner({
      doc: 'The files of an environment.',
      params: place,
      run: async (args) => (await (await treeOf(args.backend)).list(args.saltenv)).files,
    }),
    'fileserver.dir_list': defineRunner({
      doc: 'The folders of an environment.',
      params: place,
      run: async (args) => (await (await treeOf(args.backend)).list(args.saltenv)).folders,
    }),
    'fileserver.empty_dir_list': defineRunner({
      doc: 'The folders of an environment that hold nothing.',
      params: place,
      async run(args) {
        const { files, folders } = await (await treeOf(args.backend)).list(args.saltenv);
        const filled = new Set([...files, ...folders].map((path) => path.replace(/\/?[^/]*$/, '')));
        return folders.filter((folder) => !filled.has(folder));
      },
    }),
    'fileserver.symlink_list': defineRunner({
      doc: 'The links of an environment, with their targets.',
      params: place,
      run: async (args) => new Dict((await (await treeOf(args.backend)).list(args.saltenv)).links),
    }),
    'fileserver.update': defineRunner({
      doc: 'Fetches the gitfs remotes now. Fails if one of them cannot be fetched.',
      params: { backend, remotes: param.commaList('Only these, by name or address.').optional() },
      async run(args) {
        const { gitfs } = sources.backends;
        if (!chosen(args.backend).includes('gitfs') || !gitfs) return true;
        const named = (word: string): Mirror[] => {
          const found = gitfs.remotes.filter(({ name, mirror }) => word === name || word === mirror.origin.url);
          if (found.length > 0) return found.map(({ mirror }) => mirror);
          throw new Refusal(
            'unknown-remote',
            `The gitfs remotes are: ${gitfs.remotes.map(({ name }) => name).join(', ')}`,
          );
        };
        const mirrors = [...new Set(args.remotes?.flatMap(named) ?? gitfs.remotes.map(({ mirror }) => mirror))];
        sources.askOtherMasters('gitfs');
        await Promise.all(mirrors.map((mirror) => gitfs.mirrors.fetch(mirror)));
        const troubles = mirrors.flatMap(({ trouble }) => trouble ?? []);
        if (troubles.length > 0) throw new Refusal('fetch-failed', troubles.join('\n'));
        return true;
      },
    }),
    'fileserver.status': defineRunner({
      doc: 'When each git remote was last fetched, what is wrong with it, and the commit of each environment.',
      params: {},
      async run(_, { reply }) {
        const { backends, gitPillar } = sources;
        const files = backends.gitfs?.remotes ?? [];
        const pillar = gitPillar?.groups.flat() ?? [];
        const gitfs = new Dict();
        for (const remote of files) {
          const refs = remote.mirror.good?.refs;
          const environments = new Dict();
          for (const name of refs ? remote.environments(refs) : [])
            environments.set(name, (await remote.mount(refs, name))?.commit ?? null);
          gitfs.set(remote.name, dict({ ...fetchStatus(remote.mirror), warning: await remote.hint(), environments }));
        }
        reply.retcode = Number([...files, ...pillar].some(({ mirror }) => mirror.trouble));
        return {
          gitfs,
          git_pillar: new Dict(pillar.map(({ id, name, mirror }) => [name || id, dict(fetchStatus(mirror))])),
        };
      },
    }),
    'fileserver.clear_cache': needless('what is served is never older than the last fetch.'),
    'fileserver.clear_file_list_cache': needless('listings are never out of date.'),
    'fileserver.clear_lock': needless('a fetch leaves no lock that would stop the next.'),

    'git_pillar.update': defineRunner({
      doc: 'Fetches the git_pillar remotes now. Each gives True if it changed, None if not, and False if it failed.',
      params: {
        branch: param.text('Only the remotes with this branch.').optional(),
        repo: param.text('Only those with this name or address.').optional(),
      },
      async run({ branch, repo }, { reply }) {
        const { gitPillar } = sources;
        if (!gitPillar) throw new Refusal('unknown-remote', 'No git_pillar remotes are configured');
        const remotes = gitPillar.groups
          .flat()
          .filter((one) => (branch ?? one.branch) === one.branch)
          .filter((one) => repo === undefined || repo === one.name || repo === one.mirror.origin.url);
        if (remotes.length === 0) throw new Refusal('unknown-remote', 'No git_pillar remote has that branch and repo');
        sources.askOtherMasters('git_pillar');
        const changed = await Promise.all(remotes.map(({ mirror }) => gitPillar.mirrors.fetch(mirror)));
        reply.retcode = Number(remotes.some(({ mirror }) => mirror.failure));
        return new Dict(remotes.map(({ id, mirror }, at) => [id, mirror.failure ? false : changed[at] || null]));
      },
    }),
  };
}
