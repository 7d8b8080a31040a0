import type { MasterWork } from '@brine/execution/tasks/master';
import { type Dict, str, type Value } from '@brine/value';
import type { Destination } from './destination.ts';

/** A returner of the tree or of Salt's library, which runs in a worker. It cannot be asked what it already has. */
export function ownReturner(returner: string, inWorker: (work: MasterWork) => Promise<Value>): Destination {
  return {
    async write(take) {
      const answer = (await inWorker({ kind: 'export', returner, entries: await take() })) as Dict;
      const rejection = answer.get('rejection');
      return { count: answer.get('count') as number, rejection: rejection === undefined ? undefined : str(rejection) };
    },
    async prune() {
      await inWorker({ kind: 'prune-export', returner });
    },
    rest() {},
  };
}
