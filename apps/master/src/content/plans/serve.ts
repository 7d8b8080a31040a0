import type { ChangePlan } from '@brine/cache';
import { FileSourceError } from '@brine/files';
import { fileServer } from '@brine/files/server';
import { CHUNK_BYTES, type Handlers, type MasterApi, type Params, planOfRevision, revisionOf } from '@brine/protocol';
import { Refusal } from '@brine/runtime';
import type { CompiledPillar } from '@brine/sdk';
import { type Dict, LruCache } from '@brine/value';
import type { PillarService } from '../pillar/pillar.ts';
import { type CandidateSources, candidatePillar, candidateTree } from './candidates.ts';
import { FrozenTree, type TreeIndex } from './frozen-tree.ts';
import { noSuchPlan, type PlanStore } from './store.ts';

const CACHED_PLANS = 4;
const CACHED_MS = 60_000;

type FileHandlers = ReturnType<typeof fileServer>;

export interface PlanServerParts {
  plans: PlanStore;
  sources: CandidateSources;
  pillar: Pick<PillarService, 'compile'>;
}

interface OpenTree {
  targets: Set<string>;
  files: FileHandlers;
}

/** Keeps what `read` gives for a while, and a failure not at all. */
function briefly<T>(cache: LruCache<string, Promise<T>>, key: string, read: () => Promise<T>): Promise<T> {
  return cache.remember(key, () => {
    const reading = read();
    const forget = (): void => cache.delete(key);
    reading.then(() => setTimeout(forget, CACHED_MS).unref(), forget);
    return reading;
  });
}

/** Gives minions the files, the pillar and the steps of the plans that they are part of. */
export class PlanServer {
  readonly #parts: PlanServerParts;
  readonly #trees = new LruCache<string, Promise<OpenTree>>(CACHED_PLANS);
  readonly #jobs = new LruCache<string, Promise<{ plan: ChangePlan; targets: Set<string> }>>(CACHED_PLANS);

  constructor(parts: PlanServerParts) {
    this.#parts = parts;
  }

  /** Only the two jobs that the master has started for a plan may use it, so no job gets past its approval. */
  async open(id: string, { plan, jid }: Params<MasterApi, 'plan.open'>): Promise<{ steps?: Dict | undefined }> {
    const { isApplying } = await this.#admit(id, plan, jid);
    return { steps: isApplying ? await this.#parts.plans.part<Dict>(plan, `steps/${id}`) : undefined };
  }

  /** The dry run renders it, and the real run gets that again. */
  async pillar(id: string, grains: Dict, asked: Params<MasterApi, 'plan.pillar'>): Promise<CompiledPillar> {
    const { plans, pillar } = this.#parts;
    const { plan, jid, ...request } = asked;
    const { isApplying, plan: stored } = await this.#admit(id, plan, jid);
    const key = revisionOf([request.saltenv, request.pillarenv, request.override, request.external]);
    const saved = await plans.part<CompiledPillar>(plan, `pillar/${id}/${key}`);
    if (saved) return saved;
    if (isApplying) throw new Refusal('not-planned', `The run asks for a pillar that ${plan} did not read`);
    const compiled = await pillar.compile(id, grains, { ...request, source: candidatePillar(stored) });
    return plans.putOnce(plan, `pillar/${id}/${key}`, compiled);
  }

  async files(id: string, revision: string): Promise<FileHandlers> {
    const plan = planOfRevision(revision) ?? '';
    const { targets, files } = await briefly(this.#trees, plan, () => this.#openTree(plan));
    if (!targets.has(id)) throw noSuchPlan(plan);
    return files;
  }

  async #admit(id: string, planId: string, jid: string): Promise<{ plan: ChangePlan; isApplying: boolean }> {
    // A plan names all of its minions, so it is read once for each of its jobs, and not once for each minion.
    const { plan, targets } = await briefly(this.#jobs, `${planId} ${jid}`, async () => {
      const plan = await this.#parts.plans.get(planId);
      if (plan.applied?.jid !== jid && (plan.jid !== jid || plan.changing))
        throw new Refusal('denied', `Job ${jid} may not use ${planId}. A plan is applied with 'brine apply'.`);
      return { plan, targets: new Set(plan.targets) };
    });
    if (!targets.has(id)) throw noSuchPlan(planId);
    return { plan, isApplying: plan.applied?.jid === jid };
  }

  async #openTree(id: string): Promise<OpenTree> {
    const { plans, sources } = this.#parts;
    const plan = await plans.get(id);
    const index = await plans.part<TreeIndex>(id, 'index');
    if (!index) throw noSuchPlan(id);
    let origin: ReturnType<typeof candidateTree> | undefined;
    const tree = new FrozenTree(index, {
      async chunk(number) {
        const chunk = await plans.part<Uint8Array>(id, `content/${number}`);
        if (!chunk) throw new FileSourceError(`The files of ${id} are no longer in the store`);
        return chunk;
      },
      origin() {
        origin ??= candidateTree(sources, plan);
        return origin;
      },
    });
    const files = fileServer({ revision: async () => undefined, at: async () => tree });
    const read: Handlers<MasterApi>['files.read'] = async (asked) =>
      (await tree.piece(asked.environment, asked.path, asked.offset, CHUNK_BYTES)) ?? files['files.read'](asked);
    return { targets: new Set(plan.targets), files: { ...files, 'files.read': read } };
  }
}
