import type { MinionConfig } from '@brine/config';
import type { JobOrder } from '@brine/protocol';

/** Adds those of the `return` option. */
export function withDefaultReturners<Order extends Pick<JobOrder, 'returning'>>(
  order: Order,
  { settings }: MinionConfig,
): Order {
  if (settings.return.length === 0) return order;
  return {
    ...order,
    returning: { ...order.returning, names: [...(order.returning?.names ?? []), ...settings.return] },
  };
}
