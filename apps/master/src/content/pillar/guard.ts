import { type LogSink, quoteWord, Refusal, type SecretNames } from '@brine/runtime';
import type { CompiledPillar, PillarRequest } from '@brine/sdk';
import { type Dict, repr, type Value } from '@brine/value';
import { copyGrain, type GrainApproval } from '../../fleet/grain-approval.ts';
import type { PackedPillar } from './packed.ts';
import { echoesOf, type Grant, gainsOver, grantsOf } from './secret-gain.ts';

/** Each costs a render, on the way to an error message. */
const MAX_SUSPECTS_TRIED = 12;

type Render = (id: string, grains: Dict, request: PillarRequest, sink?: LogSink) => Promise<PackedPillar>;
type Grants = () => Promise<Grant[]>;

/** A minion's grains and its `pillar=` are claims. They must get it no secret that it would not get without them. */
export class PillarGuard {
  readonly #render: Render;
  readonly #approval: GrainApproval;
  readonly #names: SecretNames;
  readonly #sink: LogSink;

  constructor(render: Render, approval: GrainApproval, names: SecretNames, sink: LogSink) {
    this.#render = render;
    this.#approval = approval;
    this.#names = names;
    this.#sink = sink;
  }

  async compile(id: string, claimed: Dict, request: PillarRequest): Promise<PackedPillar> {
    const [pillar, { approved, changed }, withheld] = await Promise.all([
      this.#render(id, claimed, request),
      this.#approval.compare(id, claimed),
      this.#approval.withheld(id),
    ]);
    const environment = repr([request.saltenv ?? null, request.pillarenv ?? null]);
    if (request.override) await this.#checkOverride(id, claimed, request, pillar);
    const culprits =
      changed.length > 0 ? await this.#culprits(id, { claimed, approved, changed }, request, pillar) : [];
    if (culprits.length === 0) {
      if (withheld && (changed.length === 0 || withheld.environment === environment)) await this.#approval.release(id);
      return pillar;
    }
    if (!withheld) await this.#approval.withhold(id, { environment });
    const names = culprits.slice(0, MAX_SUSPECTS_TRIED).map((name) => repr(name));
    throw this.#refusal(
      'grains-changed',
      `The pillar of ${id} is withheld: the grain ${names.join(', ')} has changed since its key was accepted, and ` +
        `would give it secrets that it did not have. To approve, run on the master: salt-key --approve-grains ${quoteWord(id)}\n` +
        "A grain that may change freely belongs in the master's trusted_grains.",
    );
  }

  /** The changed grains that would bring a new secret. */
  async #culprits(
    id: string,
    { claimed, approved, changed }: { claimed: Dict; approved: Dict; changed: Value[] },
    request: PillarRequest,
    pillar: CompiledPillar,
  ): Promise<Value[]> {
    const grantsFor = (grains: Dict): Promise<Grant[]> => this.#grants(id, grains, request);
    const gained = await this.#gained(pillar, claimed, {
      usual: () => grantsFor(approved),
      again: () => grantsFor(claimed),
    });
    if (gained.length === 0) return [];
    const culprits: Value[] = [];
    for (const name of changed.length > 1 ? changed.slice(0, MAX_SUSPECTS_TRIED) : []) {
      const without = await grantsFor(copyGrain(name, approved, claimed.copy()));
      if (gainsOver(gained, without, new Set()).length > 0) culprits.push(name);
    }
    return culprits.length > 0 ? culprits : changed;
  }

  /** `pillar=` reaches the master from the minion, so it must neither steer an external pillar nor be decrypted. */
  async #checkOverride(id: string, grains: Dict, request: PillarRequest, pillar: CompiledPillar): Promise<void> {
    const { override, ...plain } = request;
    if (!override) return;
    const gained = await this.#gained(pillar, override, {
      usual: () => this.#grants(id, grains, plain),
      again: () => this.#grants(id, grains, request),
    });
    const place = ({ path, text }: Grant): string => `${path} ${text}`;
    const own = new Set(grantsOf({ data: override, secrets: [] }, this.#names).map(place));
    if (gained.every((grant) => own.has(place(grant)))) return;
    throw this.#refusal(
      'override-gains-secrets',
      `The pillar of ${id} is withheld: the values of pillar= would give it secrets that it does not have without them`,
    );
  }

  async #gained(
    pillar: CompiledPillar,
    sent: Dict,
    { usual, again }: { usual: Grants; again: Grants },
  ): Promise<Grant[]> {
    const granted = grantsOf(pillar, this.#names);
    if (granted.length === 0) return [];
    const allowed = await usual();
    const gained = gainsOver(granted, allowed, echoesOf(sent, this.#names));
    if (gained.length === 0) return [];
    // A value that is made anew for each render, with the claim and without it, owes nothing to the claim.
    const renewed = new Set(gainsOver(await usual(), allowed, new Set()).map(({ path }) => path));
    if (renewed.size === 0) return gained;
    const lasting = new Set((await again()).map(({ text }) => text));
    return gained.filter(({ path, text }) => !renewed.has(path) || lasting.has(text));
  }

  /** A pillar that does not render gives nothing. */
  #grants(id: string, grains: Dict, request: PillarRequest): Promise<Grant[]> {
    return this.#render(id, grains, request, () => {}).then(
      (pillar) => grantsOf(pillar, this.#names),
      () => [],
    );
  }

  #refusal(code: string, message: string): Refusal {
    this.#sink('warning', message);
    return new Refusal(code, message);
  }
}
