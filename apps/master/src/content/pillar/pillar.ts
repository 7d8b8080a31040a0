import { availableParallelism } from 'node:os';
import type { MasterConfig } from '@brine/config';
import { optionsOf } from '@brine/config/view';
import { openPillarRoots, type PillarTask, renderPillarIn } from '@brine/execution/tasks/pillar';
import { extensionStamps } from '@brine/extensions';
import type { GitPillar } from '@brine/files/git';
import { revisionOf } from '@brine/protocol';
import { describeFault, type LogSink, Pacer, Refusal, SecretNames } from '@brine/runtime';
import { WorkerPool } from '@brine/runtime/workers';
import type { AskMaster, MasterCalls, MineQuery, OnMaster, PillarRequest } from '@brine/sdk';
import { Dict } from '@brine/value';
import type { GrainApproval } from '../../fleet/grain-approval.ts';
import type { Roster } from '../../fleet/roster.ts';
import type { Mine } from '../mine/mine.ts';
import { PillarCache } from './cache.ts';
import { PillarGuard } from './guard.ts';
import { PackedPillar, type PackedRender } from './packed.ts';
import type { VaultCredentials } from './vault.ts';

/** Renders that wait for a runner, which may itself want a pillar. */
const MAX_WAITING_RENDERS = 16;
/** V8 would take 48 MB for each worker. */
const YOUNG_GENERATION_MB = 12;

/** What takes the place of one environment of the live pillar, for a plan. */
export interface PillarSource {
  environment: string;
  folders: string[] | undefined;
  commits: [mirror: string, commit: string][] | undefined;
}

/** `forPolicies` is the pillar that Vault's policies are filled in from. It lacks the external pillar `vault`. */
type Request = PillarRequest & { source?: PillarSource | undefined; forPolicies?: boolean };

interface PillarParts {
  config: MasterConfig;
  approval: GrainApproval;
  roster: Pick<Roster, 'ids'>;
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
  readonly #pool: WorkerPool<PillarTask, PackedRender>;
  readonly #cache: PillarCache;
  /** Other renders wait for these, so they have workers of their own. */
  readonly #policyPool: WorkerPool<PillarTask, PackedRender>;
  readonly #approval: GrainApproval;
  readonly #roster: PillarParts['roster'];
  #vault: Promise<VaultCredentials> | undefined;
  /** A pillar from the cache waits for nothing, so a fleet's would all be sent in one turn of the event loop. */
  readonly #pacer = new Pacer();
  #renders = 0;

  constructor({ config, git, approval, roster, mine, actionsFor, sink, workerEntry }: PillarParts) {
    this.#config = config;
    this.#git = git;
    this.#guard = new PillarGuard(this.render.bind(this), approval, new SecretNames(config.opts), sink);
    this.#mine = mine;
    this.#actionsFor = actionsFor;
    this.#sink = sink;
    this.#cache = new PillarCache(openPillarRoots([...config.settings.pillar_roots]));
    const workers = {
      entry: workerEntry,
      size: Math.max(2, availableParallelism()),
      spare: MAX_WAITING_RENDERS,
      youngGenerationMb: YOUNG_GENERATION_MB,
      onFault: (error: unknown) => sink('error', describeFault(error)),
    };
    this.#pool = new WorkerPool(workers);
    this.#policyPool = new WorkerPool(workers);
    this.#approval = approval;
    this.#roster = roster;
  }

  vault(): Promise<VaultCredentials> {
    const render = async (id: string, grains: Dict): Promise<Dict> =>
      (await this.render(id, grains, { forPolicies: true })).data;
    this.#vault ??= import('./vault.ts').then(
      ({ VaultCredentials }) => new VaultCredentials(this.#config.opts, this.#approval, this.#roster, render),
    );
    return this.#vault;
  }

  /** For a minion, whose grains are a claim: they must not get it secrets that its approved grains do not. */
  async compile(id: string, claimed: Dict, request: Request): Promise<PackedPillar> {
    await this.#pacer.turn();
    const pillar = await this.#guard.compile(id, claimed, request);
    await this.#pacer.turn();
    return pillar;
  }

  /** For the operator, who may see any pillar. */
  async render(
    id: string,
    grains: Dict,
    { source, forPolicies, ...request }: Request,
    sink = this.#sink,
  ): Promise<PackedPillar> {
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
      request.onlyTop,
      forPolicies,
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
    if (forPolicies) task.opts.set('exclude_ext_pillar', [...optionsOf(opts).exclude_ext_pillar, 'vault']);
    const pool = forPolicies ? this.#policyPool : this.#pool;
    const askMaster = async (name: keyof MasterCalls, query: MineQuery): Promise<Dict> => {
      if (name === 'vault.issue') {
        return (await this.vault()).issue({ id, grains, by: forPolicies ? 'policies' : 'pillar' }, new Dict());
      }
      if (name === 'mine.get') return this.#mine.get(query, { id, grains });
      throw new Refusal(
        'denied',
        'This function acts on a minion, and cannot be called while pillar is being rendered',
      );
    };
    // Few renders ask anything of the master.
    let ended: AbortController | undefined;
    let act: OnMaster | undefined;
    const onMaster: OnMaster = (name, params) => {
      ended ??= new AbortController();
      act ??= this.#actionsFor(id, ended.signal);
      return pool.waitFor(act(name, params));
    };
    const rendering = renderPillarIn(pool, task, sink, askMaster as AskMaster, onMaster);
    const rendered = await rendering.finally(() => ended?.abort());
    const pillar = new PackedPillar(rendered);
    if (rendered.readings && !source) this.#cache.set(key, pillar, rendered.readings);
    return pillar;
  }

  forgetRenders(): void {
    this.#cache.clear();
  }
}
