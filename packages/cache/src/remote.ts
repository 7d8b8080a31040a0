import { readFileSync } from 'node:fs';
import type { Condition, Watcher, Write } from './store.ts';

// What the back ends that talk to a server have in common.

/** A server that is silent for this long counts as down. */
export const SILENCE_MS = 5000;

export interface Commit {
  writes: readonly Write[];
  conditions: readonly Condition[];
}

export type Change = [table: string, key: string];

/** Tells the watcher of the changes to its tables, with one call for each run of one table. */
export function report(changes: readonly Change[], tables: readonly string[], watcher: Watcher): void {
  let run: { table: string; keys: string[] } | undefined;
  for (const [table, key] of changes) {
    if (!tables.includes(table)) continue;
    if (run?.table === table) run.keys.push(key);
    else {
      if (run) watcher.changed(run.table, run.keys);
      run = { table, keys: [key] };
    }
  }
  if (run) watcher.changed(run.table, run.keys);
}

export type TlsFiles = Record<'ca' | 'cert' | 'key', string | undefined>;

export function readTlsFiles(files: TlsFiles): Partial<Record<keyof TlsFiles, Buffer>> {
  return Object.fromEntries(
    Object.entries(files).flatMap(([name, path]) => (path ? [[name, readFileSync(path)]] : [])),
  );
}

/** `host`, `host:port`, an IPv6 address, or one in brackets with a port. */
export function splitAddress(address: string, usualPort: number): { host: string; port: number } {
  const [, host = address, port = usualPort] = /^(\[.*\]|[^:]*):(\d+)$/.exec(address) ?? [];
  return { host: host.replace(/^\[(.*)\]$/, '$1'), port: Number(port) };
}

export const joinAddress = ({ host, port }: { host: string; port: number }): string =>
  `${host.includes(':') ? `[${host}]` : host}:${port}`;
