import { KeyRing, type Records } from '@brine/cache';
import type { Membership } from '../../cluster/membership.ts';
import type { MinionLinks } from '../../fleet/links.ts';
import type { Roster } from '../../fleet/roster.ts';
import type { HandlersFor } from './connection.ts';

const HIGHSTATES_PER_PAGE = 2000;

interface StatusParts {
  records: Records;
  membership: Pick<Membership, 'id'>;
  roster: Pick<Roster, 'ids'>;
  links: Pick<MinionLinks, 'isPresent'>;
}

/** What salt-api's health check and metrics ask. */
export function statusHandlers({ records, membership, roster, links }: StatusParts): HandlersFor<'master'> {
  return {
    async 'master.ping'() {
      // It fails if the store does not answer.
      await records.masters.get(membership.id);
    },
    async 'master.highstates'({ after }) {
      const page = [];
      for await (const { key: id, value } of records.highstates.rows('', after)) {
        const { status, counts = { failed: 0, pending: 0, changed: 0 } } = value;
        const succeeded = status.state === 'returned' && status.retcode === 0;
        if (page.push({ id, at: status.at, succeeded, ...counts }) === HIGHSTATES_PER_PAGE) break;
      }
      return page;
    },
    async 'master.counts'() {
      const keys = { accepted: 0, pending: 0, rejected: 0, denied: 0 };
      for (const { state } of await new KeyRing(records).list()) keys[state]++;
      let openJobs = 0;
      for await (const _ of records.openJobs.rows()) openJobs++;
      return { keys, openJobs, online: roster.ids().filter((id) => links.isPresent(id)).length };
    },
  };
}
