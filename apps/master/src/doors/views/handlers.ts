import type { AdminConnection, HandlersFor } from '../admin/connection.ts';
import type { ViewParts } from './parts.ts';

/** What the console asks. A master that has never been asked has loaded none of it. */
export function viewHandlers(connection: AdminConnection, parts: ViewParts): HandlersFor<'view'> {
  return {
    'view.read': async ({ name, query }) => (await import('./views.ts')).readView(name, query, connection, parts),
    'view.follow': async ({ jid }) => (await import('./views.ts')).follow(jid, connection, parts),
  };
}
