import type { Grouping } from '../group-queue.ts';
import type { Gateway } from './gateway.ts';
import type { RangeAnswer, Span } from './requests.ts';

/** A record may be a quarter of a MiB, and etcd builds a whole answer before it sends any. */
const GROUP_READS = 64;
const GROUP_ROWS = 2000;

export type Read = Span & { limit: number; revision?: string | undefined };

interface Answer {
  header: RangeAnswer['header'];
  responses: { response_range: Pick<RangeAnswer, 'kvs'> }[];
}

/** Reads share a transaction, since a master may ask about each of its minions at once. */
export function groupedReads(gateway: Gateway): Grouping<Read, RangeAnswer> {
  return {
    newGroup() {
      let reads = 0;
      let rows = 0;
      return ({ limit }) => {
        rows += limit;
        return ++reads <= GROUP_READS && rows <= GROUP_ROWS;
      };
    },
    async send(group) {
      const success = group.map((read) => ({ request_range: read }));
      const { header, responses } = await gateway.call<Answer>('kv/txn', { success });
      return responses.map(({ response_range }) => ({ ...response_range, header }));
    },
  };
}
