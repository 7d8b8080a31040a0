import type { Dict } from '@brine/value';
import { type Chunk, tagOf } from './chunks.ts';

/** A state as its result names it. */
export interface StateIdentity {
  /** The key of its result. */
  tag: string;
  name: string;
  id: string;
  sls: string | undefined;
}

/** Follows a run. The run waits for each call, and an error that one throws ends it. */
export interface RunObserver {
  /** Once, before the first state. Reactions to `listen`, and beacons, are not known yet: they only start and finish. */
  planned?(states: StateIdentity[]): void | Promise<void>;
  /** Before anything of the state is done. With `parallel`, several may be open. A reaction may raise the number. */
  started?(state: StateIdentity, runNumber: number): void | Promise<void>;
  /** `result` is the entry that the run returns under the state's tag. It is only to be read. */
  finished?(state: StateIdentity, result: Dict): void | Promise<void>;
}

export const identityOf = (chunk: Chunk): StateIdentity => ({
  tag: tagOf(chunk),
  name: chunk.name,
  id: chunk.id,
  sls: chunk.sls,
});
