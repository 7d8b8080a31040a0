import type { Plain } from '@brine/value';
import type { ServeMinion } from '../../fleet/sessions.ts';
import type { Load } from './wire.ts';

export interface Asker {
  id: string;
  /** What a Brine minion of that id may ask, and so with the same checks. */
  requests: ReturnType<ServeMinion>['handlers'];
}

export type Command = (load: Load, asker: Asker) => Plain | Promise<Plain>;

/** By the most that protocol 2 says about who asks. Protocol 3 proves it for every request. */
export type Route =
  | { needs: 'key'; run(load: Load): Promise<Plain> }
  | { needs: 'id' | 'token'; run(load: Load, id: string): Plain | Promise<Plain> };
