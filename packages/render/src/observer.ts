import type { FileSource } from '@brine/files';
import { defineMemo } from '@brine/sdk';
import type { Dict, Value } from '@brine/value';

/** A file that was rendered, or an external pillar. */
export interface DataSource {
  path: string;
  saltenv?: string;
  files?: FileSource;
  locate?(keys: Value[]): string | undefined;
}

/** For a job that renders in order to explain or to check. An ordinary job sets none of these. */
export interface Observer {
  /** Before a render uses a filter, renderer or external pillar that could act or look at the machine. May throw. */
  outside?(what: string, path: string | undefined): void;
  /** Gives what is to stand for a text, in the place of its decryption. May throw. */
  insteadOfDecrypting?(text: string, renderer: string, place: string | undefined): string;
  /** What a state wants a file to hold, unless that is a plain copy of its source. */
  fileContent?(path: string, content: Uint8Array): void;
  topFile?(source: DataSource): void;
  target?(saltenv: string, expression: Value, entries: Value[], matched: boolean): void;
  pillarRead?(data: Dict, source: DataSource): void;
  /** `result` holds `source` below `keys`, over all that `target` held. */
  pillarMerged?(result: Dict, target: Dict | undefined, source: Dict, keys: string[]): void;
}

export const observer = defineMemo((): Observer => ({}));
