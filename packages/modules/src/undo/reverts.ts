// The runs with `revert_in` that have yet to be confirmed, as files. The job and the daemon both use this.
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { makePrivateFolder, pause, unlessMissingSync, writeDurably } from '@brine/runtime';
import { type Configured, checkedJid, undoFolder } from './folder.ts';

const RETRY_MS = 1000;

/** A stored format, as JSON. */
export interface Revert {
  seconds: number;
  /** The process that runs the job. */
  pid: number;
  /** When the job reached a master. A daemon that starts within `seconds` of it has to reach one too. */
  confirmedAt?: number;
}

const folderOf = (context: Configured): string => join(undoFolder(context), 'reverts');

export async function saveRevert(context: Configured, jid: string, revert: Revert): Promise<void> {
  const path = join(folderOf(context), `${checkedJid(jid)}.json`);
  makePrivateFolder(dirname(path));
  await writeDurably(path, JSON.stringify(revert));
}

export const dropRevert = (context: Configured, jid: string): void =>
  rmSync(join(folderOf(context), `${checkedJid(jid)}.json`), { force: true });

/** By jid, the latest first. */
export function savedReverts(context: Configured): [jid: string, revert: Revert][] {
  const names = unlessMissingSync(() => readdirSync(folderOf(context))) ?? [];
  return names
    .filter((name) => name.endsWith('.json'))
    .sort()
    .reverse()
    .flatMap((name) => {
      const text = unlessMissingSync(() => readFileSync(join(folderOf(context), name), 'utf8'));
      return text ? [[name.replace(/\.json$/, ''), JSON.parse(text)]] : [];
    });
}

/** Tries for that long to open a new connection. Gives why none was opened, or `undefined` once one is. */
export async function whyCutOff(
  probe: (timeoutMs: number) => Promise<string | undefined>,
  seconds: number,
  signal: AbortSignal,
): Promise<string | undefined> {
  const deadline = performance.now() + seconds * 1000;
  for (;;) {
    const failure = await probe(Math.max(RETRY_MS, Math.ceil(deadline - performance.now())));
    if (failure === undefined) return undefined;
    await pause(Math.max(0, Math.min(RETRY_MS, deadline - performance.now())), signal);
    signal.throwIfAborted();
    if (performance.now() >= deadline) return failure;
  }
}
