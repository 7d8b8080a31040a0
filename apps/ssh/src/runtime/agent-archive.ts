import { existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { hashFile, makePrivateFolder, runProcess, writeWhole } from '@brine/runtime';
import { BrineError } from '@brine/value';

const BUNDLE = fileURLToPath(new URL('.', import.meta.url));
const KEPT_MS = 30 * 24 * 3600_000;

/** A file to send to a host. */
export interface Payload {
  path: string;
  size: number;
  hash: string;
}

export const payloadOf = async (path: string): Promise<Payload> => ({
  path,
  size: statSync(path).size,
  hash: await hashFile(path),
});

/** This program's own bundle, which has the agent in it. It is packed when a host first lacks it. */
export class AgentArchive {
  readonly build = {
    id: readFileSync(join(BUNDLE, 'build-id'), 'utf8'),
    names: readdirSync(BUNDLE).filter((name) => !name.startsWith('.')).length,
  };
  readonly #folder: string;
  #payload: Promise<Payload> | undefined;

  constructor(cachedir: string) {
    this.#folder = join(cachedir, 'ssh/agents');
  }

  payload(): Promise<Payload> {
    this.#payload ??= this.#pack().then(payloadOf);
    return this.#payload;
  }

  async #pack(): Promise<string> {
    const path = join(this.#folder, `${this.build.id}.tar.gz`);
    if (existsSync(path)) return path;
    makePrivateFolder(this.#folder);
    for (const other of readdirSync(this.#folder).map((name) => join(this.#folder, name))) {
      if (Date.now() - statSync(other).mtimeMs > KEPT_MS) rmSync(other, { force: true });
    }
    await writeWhole(path, async (file) => {
      const { code, stdout, stderr } = await runProcess(['tar', '-czf', '-', '-C', BUNDLE, '.']);
      if (code !== 0) throw new BrineError(`The agent cannot be packed: ${stderr.toString().trim()}`);
      await file.writeFile(stdout);
    });
    return path;
  }
}
