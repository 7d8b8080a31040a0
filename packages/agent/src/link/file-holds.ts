import { randomBytes } from 'node:crypto';
import { appendFileSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { errorCode, makePrivateFolder, unlessMissingSync } from '@brine/runtime';

/** Those of this process, which count even if the disk had no room to write them down. */
const OPEN = new Set<Hold>();

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) === 'EPERM';
  }
}

/** The cached files that one job uses. They are written down, as the daemon and `salt-call` share the cache. */
export class Hold {
  readonly hashes = new Set<string>();
  readonly #folder: string;
  #path: string | undefined;

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** Throws if it cannot be written down, and then still holds within this process. */
  add(hash: string): void {
    if (this.hashes.has(hash)) return;
    this.hashes.add(hash);
    OPEN.add(this);
    makePrivateFolder(this.#folder);
    this.#path ??= join(this.#folder, `${process.pid}.${randomBytes(6).toString('hex')}`);
    appendFileSync(this.#path, `${hash}\n`);
  }

  release(): void {
    OPEN.delete(this);
    if (this.#path) rmSync(this.#path, { force: true });
  }

  /** Whether a job of any process uses the file now. Clears away the holds of processes that have died. */
  static exists(folder: string, hash: string): boolean {
    if ([...OPEN].some(({ hashes }) => hashes.has(hash))) return true;
    return (unlessMissingSync(() => readdirSync(folder)) ?? []).some((name) => {
      const path = join(folder, name);
      if ([...OPEN].some((hold) => hold.#path === path)) return false;
      const pid = Number.parseInt(name, 10);
      if (pid !== process.pid && isRunning(pid)) return unlessMissingSync(() => readFileSync(path))?.includes(hash);
      rmSync(path, { force: true });
      return false;
    });
  }
}
