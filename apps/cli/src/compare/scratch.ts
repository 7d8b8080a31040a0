import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { MinionConfig } from '@brine/config';
import { Dict, isDict, str, type Value } from '@brine/value';

type Side = 'salt' | 'brine';
export type Folders = Record<'cachedir' | 'pki_dir' | 'sock_dir' | 'extension_modules' | 'gpg_keydir', string>;

/** Takes the place of every folder that a minion writes to. It holds keys and pillar, and goes with this process. */
export class Scratch {
  readonly #root = mkdtempSync(join(tmpdir(), 'brine-compare-'));
  readonly temporary = join(this.#root, 'tmp');

  constructor() {
    mkdirSync(this.temporary);
    process.on('exit', () => rmSync(this.#root, { recursive: true, force: true, maxRetries: 3 }));
  }

  /** The stand-in for a folder of the host. */
  folder(side: Side, real: string): string {
    const folder = join(this.#root, side, real);
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    return folder;
  }

  foldersFor(side: Side, { settings, opts }: MinionConfig): Folders {
    const copyOf = (real: string): string => {
      const folder = this.folder(side, real);
      // A link would lead a write back to the host, and gpg keeps sockets beside its keys.
      const filter = (path: string): boolean => existsSync(path) && !statSync(path).isSocket();
      if (existsSync(real)) cpSync(real, folder, { recursive: true, dereference: true, filter });
      return folder;
    };
    return {
      cachedir: this.folder(side, settings.cachedir),
      // The path of a socket must be short.
      sock_dir: this.folder(side, 'run'),
      pki_dir: copyOf(settings.pki_dir),
      extension_modules: copyOf(str(opts.get('extension_modules') ?? '')),
      gpg_keydir: copyOf(str(opts.get('gpg_keydir') ?? join(str(opts.get('config_dir') ?? ''), 'gpgkeys'))),
    };
  }

  /** As it would be if the host's own folders had been used. */
  restore(side: Side, value: Value): Value {
    const prefix = join(this.#root, side);
    const visit = (item: Value): Value => {
      if (typeof item === 'string') return item.replaceAll(prefix, '');
      if (Array.isArray(item)) return item.map(visit);
      return isDict(item) ? new Dict(Array.from(item, ([key, inner]) => [visit(key), visit(inner)])) : item;
    };
    return visit(value);
  }
}
