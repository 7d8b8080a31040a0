import { mkdir, open, readdir, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { MasterSettings } from '@brine/config';
import type { MasterApi, Params } from '@brine/protocol';
import { errorCode, hashBytes, hashFile, Refusal, unlessMissing } from '@brine/runtime';

const MEGABYTE = 1024 * 1024;
const MAX_DEPTH = 64;
/** Of one minion. Beyond it the oldest is dropped, so that transfers that broke off do not pile up. */
const MAX_DRAFTS = 16;

type Settings = Pick<MasterSettings, 'cachedir' | 'file_recv' | 'file_recv_max_size'>;
type Piece = Params<MasterApi, 'file.push'>;

async function dropOldDrafts(folder: string): Promise<void> {
  const paths = (await readdir(folder)).map((name) => join(folder, name));
  const drafts = await Promise.all(
    paths.map(async (path) => ({ path, at: (await unlessMissing(stat(path)))?.mtimeMs ?? 0 })),
  );
  for (const { path } of drafts.sort((a, b) => b.at - a.at).slice(MAX_DRAFTS - 1)) await rm(path, { force: true });
}

async function store(home: string, names: string[], { offset, data, sha256 }: Piece): Promise<void> {
  const draft = join(home, 'incoming', hashBytes(names.join('/')));
  if (offset === 0) {
    await mkdir(dirname(draft), { recursive: true, mode: 0o700 });
    await dropOldDrafts(dirname(draft));
  }
  const file = await open(draft, offset === 0 ? 'w' : 'r+', 0o600);
  try {
    await file.write(data, 0, data.length, offset);
    // The minion may remove its own copy once it is answered.
    if (sha256) await file.sync();
  } finally {
    await file.close();
  }
  if (!sha256) return;
  try {
    if ((await hashFile(draft)) !== sha256)
      throw new Refusal('invalid', 'The file did not arrive whole: push it again');
    const destination = join(home, 'files', ...names);
    await mkdir(dirname(destination), { recursive: true, mode: 0o700 });
    await rename(draft, destination);
  } finally {
    await rm(draft, { force: true });
  }
}

/** Checks a push, and has `write` put it below the minion's own folder. */
async function receive(
  settings: Settings,
  id: string,
  { path, size }: Pick<Piece, 'path' | 'size'>,
  write: (home: string, names: string[]) => Promise<void>,
): Promise<true> {
  if (!settings.file_recv) throw new Refusal('denied', 'The master takes no files: set file_recv: True there');
  if (size > settings.file_recv_max_size * MEGABYTE) {
    throw new Refusal(
      'denied',
      `The file is larger than the master's file_recv_max_size of ${settings.file_recv_max_size} MB`,
    );
  }
  const names = path.split('/').filter((name) => name !== '' && name !== '.');
  const isBad = (name: string): boolean => name === '..' || name === '.' || /[/\0]/.test(name);
  if (names.length === 0 || names.length > MAX_DEPTH || [id, ...names].some(isBad)) {
    throw new Refusal('denied', `A pushed file needs a path of 1 to ${MAX_DEPTH} names, without '..'`);
  }
  await write(join(settings.cachedir, 'minions', id), names).catch((error: unknown) => {
    if (error instanceof Refusal || !errorCode(error)) throw error;
    throw new Refusal('invalid', `The master cannot store ${path}: ${errorCode(error)}`);
  });
  return true;
}

/** Takes a piece of `cp.push`. A file appears whole or not at all. */
export function receivePiece(settings: Settings, id: string, piece: Piece): Promise<true> {
  const size = piece.offset + piece.data.length > piece.size ? Number.POSITIVE_INFINITY : piece.size;
  return receive(settings, id, { ...piece, size }, (home, names) => store(home, names, piece));
}

/** A stock minion does not say which piece is its last, and may then remove its copy. So each is put in place at once. */
export function receiveStockPiece(settings: Settings, id: string, { path, size, offset, data }: Piece): Promise<true> {
  return receive(settings, id, { path, size: Math.max(size, offset + data.length) }, async (home, names) => {
    const destination = join(home, 'files', ...names);
    await mkdir(dirname(destination), { recursive: true, mode: 0o700 });
    const file = await open(destination, offset === 0 ? 'w' : 'r+', 0o600);
    try {
      if ((await file.stat()).size < offset) throw new Refusal('invalid', `A piece of ${path} is missing`);
      await file.truncate(offset);
      for (let done = 0; done < data.length; )
        done += (await file.write(data, done, data.length - done, offset + done)).bytesWritten;
      await file.sync();
    } finally {
      await file.close();
    }
  });
}
