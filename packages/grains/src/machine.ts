import { closeSync, existsSync, openSync, readdirSync, readFileSync, readlinkSync, readSync } from 'node:fs';
import { errorCode, runProcess, which } from '@brine/runtime';
import { BrineError } from '@brine/value';

/** A fact about this machine could not be found out, or its static grains cannot be read. */
export class GrainsError extends BrineError {}

/** No start-up waits longer than this for one program, and so for one name server. */
const PROGRAM_TIMEOUT_SECONDS = 2;
const PIECE_BYTES = 128 * 1024;

/** Some of /sys is for root alone, and some of it has no value for a given device. */
const NOTHING_TO_READ = new Set(['ENOENT', 'ENOTDIR', 'EACCES', 'EPERM', 'EINVAL', 'ENODEV']);

function ifReadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (NOTHING_TO_READ.has(errorCode(error) ?? '')) return undefined;
    throw error;
  }
}

/** Where grains come from. The files are small and in memory, so reading them in turn beats the thread pool. */
export class Machine {
  readonly #root: string;

  constructor(root = '') {
    this.#root = root;
  }

  path(path: string): string {
    return this.#root + path;
  }

  exists(path: string): boolean {
    return existsSync(this.path(path));
  }

  bytes(path: string): Buffer | undefined {
    // An exception costs more than a second system call.
    return this.exists(path) ? ifReadable(() => readFileSync(this.path(path))) : undefined;
  }

  /** Without the white space around it. */
  text(path: string): string | undefined {
    return this.exists(path) ? ifReadable(() => readFileSync(this.path(path), 'utf8').trim()) : undefined;
  }

  /** The start of a file that may be huge, as the routing tables of a router are. */
  head(path: string): { text: string; whole: boolean } {
    const start = this.#withFile(path, (read) => read(0).toString('latin1')) ?? '';
    return { text: start, whole: start.length < PIECE_BYTES };
  }

  /** The C string in a program that starts with `prefix`. */
  embeddedText(path: string, prefix: string): string | undefined {
    return this.#withFile(path, (read) => {
      for (let position = 0, size = PIECE_BYTES; size === PIECE_BYTES; position += PIECE_BYTES - prefix.length) {
        const piece = read(position);
        const found = piece.indexOf(prefix);
        if (found >= 0)
          return read(position + found)
            .toString('latin1')
            .split('\0', 1)[0];
        size = piece.length;
      }
      return undefined;
    });
  }

  /** Each piece overwrites the last: fresh memory costs more than the reading does. */
  #withFile<T>(path: string, use: (read: (position: number) => Buffer) => T): T | undefined {
    const file = ifReadable(() => openSync(this.path(path), 'r'));
    if (file === undefined) return undefined;
    const buffer = Buffer.allocUnsafe(PIECE_BYTES);
    try {
      return use((position) => {
        let size = 0;
        for (let got = 1; got > 0 && size < PIECE_BYTES; size += got)
          got = readSync(file, buffer, size, PIECE_BYTES - size, position + size);
        return buffer.subarray(0, size);
      });
    } finally {
      closeSync(file);
    }
  }

  /** The words of each line that has any, without `#` comments. */
  rows(path: string): string[][] {
    return wordsByLine(this.text(path) ?? '');
  }

  list(folder: string): string[] {
    return this.exists(folder) ? (ifReadable(() => readdirSync(this.path(folder))) ?? []) : [];
  }

  link(path: string): string | undefined {
    return ifReadable(() => readlinkSync(this.path(path)));
  }

  program(name: string): string | undefined {
    const folders = ['/usr/sbin', '/usr/bin', '/sbin', '/bin'];
    if (!this.#root) return which(name);
    return folders.map((folder) => this.path(`${folder}/${name}`)).find((path) => existsSync(path));
  }

  /** What a program prints, or `undefined` if it is not installed. */
  async ask([name = '', ...args]: string[], goodCodes = [0]): Promise<string | undefined> {
    const program = this.program(name);
    if (!program) return undefined;
    const result = await runProcess([program, ...args], { timeoutSeconds: PROGRAM_TIMEOUT_SECONDS });
    if (goodCodes.includes(result.code)) return result.stdout.toString();
    const ending = result.timedOut
      ? `gave no answer in ${PROGRAM_TIMEOUT_SECONDS} s`
      : `exited with ${result.code}: ${result.stderr.toString().trim()}`;
    throw new GrainsError(`'${[name, ...args].join(' ')}' ${ending}`);
  }
}

export function wordsByLine(text: string): string[][] {
  return text.split('\n').flatMap((line) => {
    const words = line.split('#', 1)[0]?.match(/\S+/g);
    return words ? [words] : [];
  });
}
