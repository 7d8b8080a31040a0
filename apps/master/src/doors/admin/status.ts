import { KeyRing } from '@brine/cache';
import type { AdminApi, Handlers } from '@brine/protocol/admin';
import type { Services } from '../../services.ts';

/** What salt-api's health check and metrics ask. */
export function statusHandlers(services: Services): Pick<Handlers<AdminApi>, 'master.ping' | 'master.counts'> {
  const { records, membership, roster, links } = services;
  return {
    'master.ping': async () => void (await records.masters.get(membership.id)),
    async 'master.counts'() {
      const keys = { accepted: 0, pending: 0, rejected: 0, denied: 0 };
      for (const { state } of await new KeyRing(records).list()) keys[state]++;
      let openJobs = 0;
      for await (const _ of records.openJobs.rows()) openJobs++;
      return { keys, openJobs, online: roster.ids().filter((id) => links.isPresent(id)).length };
    },
  };
}
