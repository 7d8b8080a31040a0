import { Refusal } from '@brine/runtime';
import { BrineError, type Dict } from '@brine/value';
import { CredentialIssuer, fieldOf, type Issuing, type Subject } from '@brine/vault';
import type { GrainApproval } from '../../fleet/grain-approval.ts';
import type { Roster } from '../../fleet/roster.ts';

export interface Claim {
  id: string;
  grains: Dict;
  /** Who asks: the minion, a render of its pillar, or the render that its policies are filled in from. */
  by: 'minion' | 'pillar' | 'policies';
}

/** A minion's credentials for Vault. Their policies follow its approved grains, and the pillar that those give it. */
export class VaultCredentials {
  readonly issuer: CredentialIssuer;
  readonly #isConfigured: boolean;
  readonly #approval: Pick<GrainApproval, 'compare'>;
  readonly #roster: Pick<Roster, 'ids'>;
  readonly #render: (id: string, grains: Dict) => Promise<Dict>;

  constructor(
    opts: Dict,
    approval: Pick<GrainApproval, 'compare'>,
    roster: Pick<Roster, 'ids'>,
    render: (id: string, grains: Dict) => Promise<Dict>,
  ) {
    this.issuer = new CredentialIssuer(opts);
    this.#isConfigured = Boolean(opts.get('vault'));
    this.#approval = approval;
    this.#roster = roster;
    this.#render = render;
  }

  async issue(claim: Claim, parameters: Dict, how?: Issuing): Promise<Dict> {
    if (!this.#isConfigured) {
      throw new Refusal('denied', 'it has no option vault. A minion with its own needs config_location: local in it');
    }
    if (claim.by === 'minion' && fieldOf(this.issuer.config, 'issue:block_minion_requests')) {
      throw new Refusal('denied', 'vault:issue:block_minion_requests is set');
    }
    try {
      return await this.issuer.issue(await this.subject(claim), parameters, how);
    } catch (error) {
      throw error instanceof BrineError ? new Refusal('failed', error.message) : error;
    }
  }

  async subject({ id, grains, by }: Claim): Promise<Subject> {
    const { approved } = await this.#approval.compare(id, grains);
    const folded = id.toLowerCase();
    const namesake = this.#roster.ids().find((other) => other !== id && other.toLowerCase() === folded);
    return { id, grains: approved, namesake, pillar: by === 'policies' ? undefined : () => this.#render(id, approved) };
  }
}
