import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SqliteStore } from '@brine/cache';
import { createLogger } from '@brine/runtime';
import { dict } from '@brine/value';
import ssh2 from 'ssh2';
import { onTestFinished } from 'vitest';
import { Commits } from '../commits.ts';
import { Device } from '../device.ts';
import { operations } from '../operations.ts';

export const LOGIN = { host: '127.0.0.1', username: 'admin', passwd: 'login-password' };

const HOST_KEY = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'sec1', format: 'pem' });

/** An SSH server on loopback that hands each terminal or subsystem, or only `command`, to `serve`. Gives its port. */
export async function serveSsh(serve: (channel: ssh2.ServerChannel) => void, command?: string): Promise<number> {
  const server = new ssh2.Server({ hostKeys: [HOST_KEY] }, (client) => {
    client.setNoDelay(true);
    client.on('error', () => {});
    client.on('authentication', (login) =>
      login.password === LOGIN.passwd ? login.accept() : login.reject(['password']),
    );
    client.on('session', (accept) => {
      const session = accept().on('pty', (grant) => grant());
      if (command) session.on('exec', (open, refuse, asked) => (asked.command === command ? serve(open()) : refuse()));
      else for (const kind of ['shell', 'subsystem']) session.on(kind, (open) => serve(open()));
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return server.address().port;
}

/** What a job may ask of the device that this `proxy` pillar describes. */
export function manage(proxy: object) {
  const folder = mkdtempSync(join(tmpdir(), 'brine-'));
  const store = new SqliteStore(join(folder, 'spool.sqlite'));
  const logged: string[] = [];
  const log = createLogger((_, message) => logged.push(message));
  const device = new Device('device', folder, log, () => {});
  const commits = new Commits(device, { store }, log);
  device.configure(dict(proxy));
  onTestFinished(async () => {
    commits.close();
    device.close();
    await store.close();
    rmSync(folder, { recursive: true });
  });
  const ask = operations(device, commits, { jid: '1', fun: 'net', signal: new AbortController().signal });
  const load = (text: string, { replace = false, ...request } = {}) =>
    ask.change({ load: { text, replace }, action: 'commit', ...request });
  return { ...ask, load, logged };
}
