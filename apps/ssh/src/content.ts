import { readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { dirname, join } from 'node:path';
import { fetchGitPillar } from '@brine/agent/local-sources';
import type { MasterConfig } from '@brine/config';
import { type PillarTask, renderPillarIn } from '@brine/execution/tasks/pillar';
import { type Answer, Backends, type Question } from '@brine/files';
import type { GitPillarSources } from '@brine/files/git';
import { changedAnswers, fileServer } from '@brine/files/server';
import { type Call, revisionOf } from '@brine/protocol';
import { createLogger, describeFault, type LogSink, makePrivateFolder } from '@brine/runtime';
import { WorkerPool } from '@brine/runtime/workers';
import type { AskMaster, CompiledPillar, PillarRequest } from '@brine/sdk';
import { type Dict, messageOf } from '@brine/value';

/** Renders that wait for the mine, whose hosts want their own pillars. */
const MAX_WAITING_RENDERS = 1000;
/** Each worker takes memory, and a pillar little time. */
const MAX_WORKERS = 4;
const CALLED_CODE = ['_modules', '_grains', '_states'];

/** Files and pillar, from the same sources as a master's. Git is fetched once, as the command starts. */
export class Content {
  readonly files: ReturnType<typeof fileServer>;
  readonly #config: MasterConfig;
  readonly #backends: Backends;
  readonly #git: GitPillarSources | undefined;
  readonly #sink: LogSink;
  readonly #pool: WorkerPool<PillarTask, CompiledPillar>;

  private constructor(config: MasterConfig, backends: Backends, git: GitPillarSources | undefined, sink: LogSink) {
    this.files = fileServer(backends);
    this.#config = config;
    this.#backends = backends;
    this.#git = git;
    this.#sink = sink;
    this.#pool = new WorkerPool({
      entry: new URL('./worker.js', import.meta.url),
      size: Math.min(MAX_WORKERS, availableParallelism()),
      spare: MAX_WAITING_RENDERS,
      onFault: (error) => sink('error', describeFault(error)),
    });
  }

  static async open(config: MasterConfig, sink: LogSink): Promise<Content> {
    const { settings } = config;
    const log = createLogger(sink);
    const backends = await Backends.open(settings, settings.fileserver_links_outside_roots, log);
    const [git] = await Promise.all([fetchGitPillar(settings, log), backends.gitfs?.mirrors.fetchAll()]);
    return new Content(config, backends, git, sink);
  }

  async pillar(id: string, grains: Dict, request: PillarRequest, askMaster: AskMaster): Promise<CompiledPillar> {
    const { opts, settings } = this.#config;
    const roots = [...settings.pillar_roots];
    const task: PillarTask = {
      kind: 'pillar',
      opts: opts.copy().set('id', id),
      grains,
      roots,
      git: this.#git,
      request,
    };
    const ask = ((name, params) => this.#pool.waitFor(askMaster(name, params))) as AskMaster;
    const { data, secrets, commits } = await renderPillarIn(this.#pool, task, this.#sink, ask);
    // Its mappings keep their order, as without a master.
    return { data, secrets, commits };
  }

  async hasOwnCode(): Promise<boolean> {
    const tree = await this.#backends.at();
    const tops = await Promise.all((await tree.environments()).map((name) => tree.entriesOf(name, '')));
    return tops.some(({ folders }) => CALLED_CODE.some((name) => folders.has(name)));
  }

  /** What the host read in its last such run, as it is now. With that it has nothing to ask. */
  async readAhead(id: string, calls: Call[]): Promise<{ changed: Answer[]; revision: string | undefined } | undefined> {
    try {
      const questions: Question[] = JSON.parse(readFileSync(this.#readsFile(id, calls), 'utf8'));
      const revision = await this.#backends.revision();
      // No answer has this digest, so all count as changed.
      const readings = questions.map((question) => ({ ...question, digest: '-' }));
      return { changed: await changedAnswers(await this.#backends.at(revision), readings), revision };
    } catch {
      // The run then asks for what it needs, and meets the error if that concerns it.
      return undefined;
    }
  }

  noteReads(id: string, calls: Call[], read: Question[]): void {
    const path = this.#readsFile(id, calls);
    try {
      makePrivateFolder(dirname(path));
      writeFileSync(path, JSON.stringify(read, ['kind', 'environment', 'path']));
    } catch (error) {
      this.#sink('debug', `What ${id} read is not remembered: ${messageOf(error)}`);
    }
  }

  #readsFile(id: string, calls: Call[]): string {
    const run = calls.map(({ args, kwargs }) => [args[0], kwargs.get('mods'), kwargs.get('saltenv')]);
    return join(this.#config.settings.cachedir, 'ssh/reads', revisionOf([id, run]).slice(0, 32));
  }
}
