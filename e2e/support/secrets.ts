import { createHash } from 'node:crypto';
import { expect } from 'vitest';
import type { Fleet } from './fleet.ts';

export const MASK = '**********';

/** In the form of a private key, and different for each `seed`. */
export function pem(seed: string) {
  const line = (number) => createHash('sha384').update(`${seed}${number}`).digest('base64');
  return `-----BEGIN PRIVATE KEY-----\n${line(1)}\n${line(2)}\n-----END PRIVATE KEY-----\n`;
}

/** Listens to the master's bus. `flush` gives every event up to now. */
export async function listenTo(fleet: Fleet) {
  const listener = fleet.spawn(['salt-run', 'state.event']);
  let marks = 0;
  const flush = async () => {
    const tag = `mark/${++marks}`;
    await expect
      .poll(() => fleet.run('salt-run', 'event.send', tag).then(() => listener.stdout))
      .toContain(`\n${tag}\t`);
    const lines = listener.stdout.split('\n').slice(0, -1);
    return lines.map((line) => ({ tag: line.split('\t')[0], data: JSON.parse(line.slice(line.indexOf('\t'))) }));
  };
  await flush();
  return { flush };
}
