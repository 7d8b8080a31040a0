import type { Call, Records, Withheld } from '@brine/cache';
import { Dict, dict, equals, type Value } from '@brine/value';

/** The grains that an operator stands behind: those seen when a key was accepted, and the changes approved since. */
export class GrainApproval {
  readonly #records: Records;
  readonly #trusted: readonly string[];

  constructor(records: Records, trusted: readonly string[]) {
    this.#records = records;
    this.#trusted = trusted;
  }

  /** The approved grains, with the trusted ones as claimed, and the names of those that differ from the claim. */
  async compare(id: string, claimed: Dict): Promise<{ approved: Dict; changed: Value[] }> {
    const approved = (await this.#records.approvedGrains.get(id)) ?? new Dict([['id', id]]);
    for (const name of this.#trusted) copyGrain(name, claimed, approved);
    const changed = [...new Dict([...approved, ...claimed]).keys()].filter((name) => {
      const before = approved.get(name);
      const now = claimed.get(name);
      return before === undefined || now === undefined || !equals(before, now);
    });
    return { approved, changed };
  }

  /** What an operator reviews: by name, the `old` and `new` of each grain that differs from the approved one. */
  async changes(id: string, claimed: Dict | undefined): Promise<Dict> {
    if (!claimed) return new Dict();
    const { approved, changed } = await this.compare(id, claimed);
    return new Dict(changed.map((name) => [name, dict({ old: approved.get(name), new: claimed.get(name) })]));
  }

  withheld(id: string): Promise<Withheld | undefined> {
    return this.#records.withheld.get(id);
  }

  /** Lists the minion as waiting for an approval. */
  async withhold(id: string, withheld: Withheld): Promise<void> {
    await this.#records.store.commit([this.#records.withheld.put(id, withheld)]);
  }

  async release(id: string): Promise<void> {
    await this.#records.store.commit([this.#records.withheld.delete(id)]);
  }

  /** Approves exactly the changes that the operator was shown: each name with `new`, or without if it is gone. */
  async approve(id: string, changes: Dict): Promise<void> {
    await this.#update(id, (approved) => {
      for (const [name, change] of changes) {
        const value = change instanceof Dict ? change.get('new') : undefined;
        if (value === undefined) approved.delete(name);
        else approved.set(name, value);
      }
      return approved;
    });
    await this.release(id);
  }

  /** An operator's `grains.*` job approves what its own arguments show, whatever the minion then reports. */
  async noteJob(id: string, calls: readonly Call[]): Promise<void> {
    const { grainsAfterJob } = await import('@brine/sdk/grains-edits');
    for (const { fun, args, kwargs } of calls)
      await this.#update(id, (approved) => grainsAfterJob(fun, args, kwargs, approved));
  }

  async #update(id: string, change: (approved: Dict) => Dict | undefined): Promise<void> {
    const { approvedGrains, store } = this.#records;
    for (;;) {
      const row = await approvedGrains.row(id);
      const changed = row && change(row.value);
      if (!changed || (await store.commit([approvedGrains.put(id, changed)], [approvedGrains.unchanged(id, row)])))
        return;
    }
  }
}

export function copyGrain(name: Value, from: Dict, to: Dict): Dict {
  const value = from.get(name);
  if (value === undefined) to.delete(name);
  else to.set(name, value);
  return to;
}
