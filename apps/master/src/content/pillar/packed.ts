import type { Reading } from '@brine/files';
import type { CompiledPillar } from '@brine/sdk';
import type { Dict } from '@brine/value';
import { Packed, pack } from '@brine/value/codec';
import { CompactDict } from '../../fleet/compact-dict.ts';

/** What a worker gives for a pillar. It does all the work that grows with the pillar's size. */
export interface PackedRender extends Omit<CompiledPillar, 'data'> {
  data: Uint8Array;
  allSecrets: string[];
  readings?: Reading[] | undefined;
}

/** A pillar that goes to its minion, the cache and the store without being unpacked on the thread that routes. */
export class PackedPillar extends Packed implements CompiledPillar {
  readonly compact: CompactDict;
  readonly secrets: string[];
  /** With those that it holds by their keys or shapes. */
  readonly allSecrets: string[];
  readonly commits: string[] | undefined;

  constructor({ data, secrets, allSecrets, commits }: PackedRender) {
    super();
    this.compact = new CompactDict(data);
    this.secrets = secrets;
    this.allSecrets = allSecrets;
    this.commits = commits;
  }

  /** A new copy each time. */
  get data(): Dict {
    return this.compact.unpack();
  }

  bytes(): Uint8Array {
    return pack({ data: this.compact, secrets: this.secrets, commits: this.commits });
  }

  unpack(): CompiledPillar {
    return { data: this.data, secrets: this.secrets, commits: this.commits };
  }
}
