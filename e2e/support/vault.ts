import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { expect, onTestFinished } from 'vitest';
import { freePort } from './commands.ts';

/** Where `.ci/vault` puts it. */
const PROGRAM = '/var/cache/brine-tools/vault/bin/vault';
export const lacksVault = !process.env.CI && !existsSync(PROGRAM);
export const ROOT_TOKEN = 'root-token-of-the-test';

/** A real server on loopback, with KV 2 at `secret/`. It ends with the test. */
export async function startVault() {
  const address = `127.0.0.1:${await freePort()}`;
  const flags = [`-dev-listen-address=${address}`, `-dev-root-token-id=${ROOT_TOKEN}`, '-dev-no-store-token'];
  const server = spawn(PROGRAM, ['server', '-dev', ...flags], { stdio: 'ignore', env: {} });
  const exited = once(server, 'exit');
  const stop = async () => {
    server.kill('SIGKILL');
    await exited;
  };
  onTestFinished(stop);
  const url = `http://${address}`;
  async function api(method: string, path: string, body?: unknown) {
    const headers = { 'x-vault-token': ROOT_TOKEN };
    const answer = await fetch(`${url}/v1/${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await answer.text();
    if (!answer.ok) throw new Error(`${path}: ${text}`);
    return text && JSON.parse(text);
  }
  await expect.poll(() => api('POST', 'secret/data/ready', { data: { a: 1 } }), { timeout: 60_000 }).toBeTruthy();
  const allow = (name: string, path: string, capabilities = ['read']) =>
    api('PUT', `sys/policy/${name}`, { policy: `path "${path}" { capabilities = ${JSON.stringify(capabilities)} }` });
  return { url, api, allow, stop };
}
