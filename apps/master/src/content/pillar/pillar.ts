import { availableParallelism } from 'node:os';
import type { MasterConfig } from '@brine/config';
import { openPillarRoots, type PillarTask, renderPillarIn } from '@brine/execution/tasks/pillar';
import { extensionStamps } from '@brine/extensions';
import type { GitPillar } from '@brine/files/git';
import { revisionOf } from '@brine/protocol';
import { describeFault, type LogSink, Refusal, SecretNames } from '@brine/runtime';
import { WorkerPool } from '@brine/runtime/workers';
import type { AskMaster, CompiledPillar, MasterCalls, MineQuery, OnMaster, PillarRequest } from '@brine/sdk';
import { asTransmitted, type Dict } from '@brine/value';
import type { GrainApproval } from '../../fleet/grain-approval.ts';
import type { Mine } from '../mine/mine.ts';
import { PillarCache } from './cache.ts';
import { PillarGuard } from './guard.ts';

/** Renders that wait for a runner, which may itself want a pillar. */
const MAX_WAITING_RENDERS = 16;

/** What takes the place of one environment of the live pillar, for a plan. */
export interface PillarSource {
  environment: string;
  folders: string[] | undefined;
  commits: [mirror: string, commit: string][] | undefined;
}

type Request = PillarRequest & { source?: PillarSource | undefined };

interface PillarParts {
  config: MasterConfig;
  approval: GrainApproval;
  mine: Pick<Mine, 'get'>;
  git: GitPillar | undefined;
  /** What a minion's pillar may ask of the master, until `signal` aborts. */
  actionsFor(id: string, signal: AbortSignal): OnMaster;
  sink: LogSink;
  workerEntry: URL;
}

/** Renders each minion's pillar, in a worker, for that minion alone. */
export class PillarService {
  readonly #config: MasterConfig;
  readonly #git: GitPillar | undefined;
  readonly #guard: PillarGuard;
  readonly #mine: PillarParts['mine'];
  readonly #actionsFor: PillarParts['actionsFor'];
  readonly #sink: LogSink;
  readonly #pool: WorkerPool<PillarTask, CompiledPillar>;
  readonly #cache: PillarCache;
  #renders = 0;

  constructor({ config, git, approval, mine, actionsFor, sink, workerEntry }: PillarParts) {
    this.#config = config;
    this.#git = git;
    this.#guard = new PillarGuard(this.render.bind(this), approval, new SecretNames(config.opts), sink);
    this.#mine = mine;
    this.#actionsFor = actionsFor;
    this.#sink = sink;
    this.#cache = new PillarCache(openPillarRoots([...config.settings.pillar_roots]));
    this.#pool = new WorkerPool({
      entry: workerEntry,
      size: Math.max(2, availableParallelism()),
      spare: MAX_WAITING_RENDERS,
      onFault: (error) => sink('error', describeFault(error)),
    });
  }

  /** For a minion, whose grains are a claim: they must not get it secrets that its approved grains do not. */
  compile(id: string, claimed: Dict, request: Request): Promise<CompiledPillar> {
    return this.#guard.compile(id, claimed, request);
  }

  /** For the operator, who may see any pillar. */
  async render(id: string, grains: Dict, { source, ...request }: Request, sink = this.#sink): Promise<CompiledPillar> {
    const { opts, settings } = this.#config;
    const git = await (source?.commits
      ? this.#git?.replacing(source.environment, source.commits)
      : this.#git?.current());
    const roots = new Map(settings.pillar_roots);
    if (source?.folders) roots.set(source.environment, source.folders);
    const key = revisionOf([
      id,
      grains,
      request.saltenv,
      request.pillarenv,
      request.override,
      request.external,
      git?.revision,
      extensionStamps(opts),
    ]);
    // The cache checks what a render read against the live roots.
    const cached = source ? undefined : await this.#cache.get(key);
    if (cached) return cached;
    sink('debug', `Pillar render ${++this.#renders}, for ${id}`);
    const task: PillarTask = {
      kind: 'pillar',
      opts: opts.copy().set('id', id),
      grains,
      roots: [...roots],
      git,
      request,
    };
    const askMaster = (name: keyof MasterCalls, query: MineQuery): Promise<Dict> => {
      if (name === 'mine.get') return this.#mine.get(query, { id, grains });
      throw new Refusal(
        'denied',
        'This function acts on a minion, and cannot be called while pillar is being rendered',
      );
    };
    const ended = new AbortController();
    const act = this.#actionsFor(id, ended.signal);
    const onMaster: OnMaster = (name, params) => this.#pool.waitFor(act(name, params));
    const rendering = renderPillarIn(this.#pool, task, sink, askMaster as AskMaster, onMaster);
    const { data, secrets, commits, readings } = await rendering.finally(() => ended.abort());
    const pillar = { data: asTransmitted(data), secrets, commits };
    if (readings && !source) this.#cache.set(key, { pillar, readings });
    return pillar;
  }

  forgetRenders(): void {
    this.#cache.clear();
  }
}
