import { mkdir, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { MasterSettings } from '@brine/config';
import { type Logger, Turns, writeDurably } from '@brine/runtime';
import { param } from '@brine/sdk';
import { BrineError, Dict, dict, isDict, str, type Value } from '@brine/value';
import type { MasterWorkers } from '../runs/workers.ts';
import { defineActingRunner, type Runners } from './define.ts';

interface WinrepoParts {
  settings: MasterSettings;
  workers: Pick<MasterWorkers, 'run'>;
  log: Logger;
}

const entriesOf = (value: Value): [Value, Value][] => (isDict(value) ? [...value] : []);

/** The package definitions that stock minions on Windows fetch from the file server. */
export function winrepoRunners({ settings, workers, log }: WinrepoParts): Runners {
  const turns = new Turns();
  return {
    'winrepo.update_git_repos': defineActingRunner({
      doc: 'Checks out `winrepo_remotes_ng` and `winrepo_remotes`, and gives the folder of each or why it failed.',
      params: { clean: param.unsupported('remove the folder of a remote that is no longer wanted yourself') },
      async run(_, { run, reply }) {
        const { checkOutWinrepo } = await import('@brine/files/git');
        const remotes = [
          ...settings.winrepo_remotes.map((entry) => ({ entry, parent: settings.winrepo_dir })),
          ...settings.winrepo_remotes_ng.map((entry) => ({ entry, parent: settings.winrepo_dir_ng })),
        ];
        const folders = new Dict();
        const errors: string[] = [];
        for (const { entry, parent } of remotes) {
          try {
            const { id, folder } = await turns.take(parent, () => checkOutWinrepo(entry, parent, settings, run.signal));
            folders.set(id, folder);
          } catch (error) {
            if (!(error instanceof BrineError)) throw error;
            errors.push(error.message);
            reply.retcode = 1;
          }
        }
        return errors.length > 0 ? folders.set('errors', errors) : folders;
      },
    }),
    'winrepo.genrepo': defineActingRunner({
      doc: 'Compiles the definitions in `winrepo_dir` to `winrepo_cachefile`. Those in `winrepo_dir_ng` need no such step.',
      params: { fire_event: param.ignored('A file that is left out is named in the log.') },
      async run(_, { run }) {
        const { dumpMsgpack } = await import('@brine/value/msgpack');
        const [repo, names] = [new Dict(), new Dict()];
        await mkdir(settings.winrepo_dir, { recursive: true });
        const files = await readdir(settings.winrepo_dir, { recursive: true });
        for (const file of files.filter((name) => name.endsWith('.sls')).sort()) {
          const call = { fun: 'slsutil.renderer', args: [join(settings.winrepo_dir, file)], kwargs: new Dict() };
          const { value, retcode } = await workers
            .run({ kind: 'call', call, fenced: false }, run)
            .catch((error) =>
              error instanceof BrineError && !run.signal.aborted
                ? { value: error.message, retcode: 1 }
                : Promise.reject(error),
            );
          if (retcode !== 0) log.warning(`winrepo.genrepo leaves out ${file}: ${str(value)}`);
          for (const [name, versions] of retcode === 0 ? entriesOf(value) : []) {
            repo.set(name, new Dict(entriesOf(versions).map(([version, about]) => [str(version), about])));
            for (const [, about] of entriesOf(versions))
              if (isDict(about)) names.set(about.get('full_name') ?? name, name);
          }
        }
        const compiled = repo.size > 0 ? dict({ repo, name_map: names }) : new Dict();
        await writeDurably(join(settings.winrepo_dir, settings.winrepo_cachefile), dumpMsgpack(compiled), 0o644);
        return compiled;
      },
    }),
  };
}
