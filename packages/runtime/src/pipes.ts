import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, constants, mkdtempSync, openSync, rmSync } from 'node:fs';
import { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { errorCode } from './fs.ts';
import { Refusal } from './rpc.ts';
import { startShell } from './shell.ts';

/** Linux's flag for a descriptor that only names a file. */
const O_PATH = 0o10000000;
const IDLE_MS = 10_000;

/**
 * Makes two FIFOs, which Node cannot, and holds them open without reading. When this process is gone, it discards what
 * is still written, so that a program that prints does not die of a closed pipe.
 */
const KEEPER = `cd "$0" && mkfifo -m 600 1 2 && exec 5<>1 3<1 5<>2 4<2 5>&- && cd / || exit
exec >/dev/null; read -r _; cat <&3 & exec cat <&4`;

export interface Pipe {
  reader: Socket;
  /** The descriptor to give to the program. Close it once the program has started. */
  writer: number;
}

interface Pair {
  /** Descriptors of FIFOs that no longer have a name. */
  fifos: number[];
  keeper: ChildProcess;
  retirement?: NodeJS.Timeout;
}

export interface PipeLease {
  id: number;
  ends: { fifo: number; reader: number }[];
}

const idle: Pair[] = [];
const lent = new Map<number, Pair>();
let lastLease = 0;

async function makePair(): Promise<Pair> {
  const folder = mkdtempSync(join(tmpdir(), 'brine-'));
  try {
    const keeper = startShell(KEEPER, [folder], 'pipe');
    if (keeper.stdout) await once(keeper.stdout.resume(), 'close');
    return { keeper, fifos: ['1', '2'].map((name) => openSync(join(folder, name), O_PATH)) };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function discard({ fifos, keeper }: Pair): void {
  keeper.kill('SIGKILL');
  for (const fifo of fifos) closeSync(fifo);
}

const reopen = (fifo: number, flags: number): number => openSync(`/proc/self/fd/${fifo}`, flags);

/** A pair costs a process, so it is used again and again. */
export async function leasePipes(count: number): Promise<PipeLease> {
  const pair = idle.pop() ?? (await makePair());
  clearTimeout(pair.retirement);
  const ends: PipeLease['ends'] = [];
  try {
    for (const fifo of pair.fifos.slice(0, count)) {
      ends.push({ fifo, reader: reopen(fifo, constants.O_RDONLY | constants.O_NONBLOCK) });
    }
  } catch (error) {
    for (const { reader } of ends) closeSync(reader);
    discard(pair);
    throw error;
  }
  lent.set(++lastLease, pair);
  return { id: lastLease, ends };
}

/** Short of their end, some process may still write to the pipes, and must not reach the next command's output. */
export function returnPipes(id: number, haveEnded: boolean): void {
  const pair = lent.get(id);
  if (!pair) return;
  lent.delete(id);
  if (!haveEnded) {
    discard(pair);
    return;
  }
  if (idle.push(pair) === 1) return;
  pair.retirement = setTimeout(() => {
    idle.splice(idle.indexOf(pair), 1);
    discard(pair);
  }, IDLE_MS).unref();
}

/**
 * A worker has the main thread do this. When a worker ends, nothing waits for its children, and Node closes each
 * descriptor that it opened and did not close through `fs`: a socket's would by then be some other part's.
 */
export const pipeSource = { lease: leasePipes, giveBack: returnPipes };

/**
 * One or two real pipes. What Node calls a pipe is a socket, on which `> /dev/stderr` fails.
 * None where the disk is full or /proc is missing: commands must still run there, to mend it.
 */
export async function openPipes(count: number): Promise<Pipe[]> {
  if (process.platform !== 'linux') return [];
  const pipes: Pipe[] = [];
  let readers: Socket[] = [];
  try {
    const { id, ends } = await pipeSource.lease(count);
    readers = ends.map(({ reader }) => new Socket({ fd: reader, writable: false }));
    const closed = readers.map((reader) => new Promise((resolve) => reader.once('close', resolve)));
    void Promise.all(closed).then(() =>
      pipeSource.giveBack(
        id,
        readers.every((reader) => reader.readableEnded),
      ),
    );
    for (const [at, { fifo }] of ends.entries()) {
      pipes.push({ reader: readers[at] as Socket, writer: reopen(fifo, constants.O_WRONLY) });
    }
    return pipes;
  } catch (error) {
    if (errorCode(error) === undefined && !(error instanceof Refusal)) throw error;
    for (const reader of readers) reader.destroy();
    for (const { writer } of pipes) closeSync(writer);
    return [];
  }
}
