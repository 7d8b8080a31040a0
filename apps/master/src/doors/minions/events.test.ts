import { StoreError } from '@brine/cache';
import { Secrets } from '@brine/runtime';
import { Dict } from '@brine/value';
import { expect, test, vi } from 'vitest';
import { fireFromMinion } from './events.ts';

test('an event that meets a store that is down is asked for again, and then fires', async () => {
  const commit = vi.fn().mockRejectedValueOnce(new StoreError('down')).mockResolvedValue(true);
  const fired = [];
  const parts = {
    roster: { secretsOf: () => new Secrets() },
    records: { store: { commit }, claims: { put() {}, unchanged() {} } },
    reactor: { wants: () => true, fireOnceStored: async (event, store) => (await store([])) && fired.push(event.tag) },
  };
  const send = () => fireFromMinion('web1', { tag: 'changed', data: new Dict(), nonce: 'a' }, parts);
  await expect(send()).rejects.toMatchObject({ code: 'busy' });
  await send();
  expect(fired).toEqual(['changed']);
});
