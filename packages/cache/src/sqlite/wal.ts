import { closeSync, openSync, readSync } from 'node:fs';
import { unlessMissingSync } from '@brine/runtime';

// SQLite applies any WAL that lies beside a file, and silently ends a WAL at its first bad frame. This finds both
// cases beforehand. The offsets are those of https://www.sqlite.org/fileformat2.html.

const WAL_HEADER = 32;
const FRAME_HEADER = 24;
const FILE_HEADER = 100;
/** With the lowest bit set, checksums read their words as big-endian. */
const MAGIC = 0x377f0682;
/** In the file's header. Each commit sets `user_version` to a new stamp, and `application_id` to the one before. */
const OFFSETS = { schema: 40, stamp: 60, previous: 68 };

type Checksum = [number, number];

function read(file: number, position: number, buffer: Buffer): boolean {
  return readSync(file, buffer, 0, buffer.length, position) === buffer.length;
}

function withFile<T>(path: string, use: (file: number) => T): T | undefined {
  const file = unlessMissingSync(() => openSync(path, 'r'));
  if (file === undefined) return undefined;
  try {
    return use(file);
  } finally {
    closeSync(file);
  }
}

function checksum(bytes: Buffer, bigEndian: boolean, [first, second]: Checksum): Checksum {
  const words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  for (let at = 0; at < bytes.length; at += 8) {
    first = (first + words.getUint32(at, !bigEndian) + second) >>> 0;
    second = (second + words.getUint32(at + 4, !bigEndian) + first) >>> 0;
  }
  return [first, second];
}

const holds = (bytes: Buffer, at: number, [first, second]: Checksum): boolean =>
  bytes.readUInt32BE(at) === first && bytes.readUInt32BE(at + 4) === second;

/** The versions of the file's header that the WAL holds. */
function headersIn(wal: number): Buffer[] | 'damaged' {
  const header = Buffer.alloc(WAL_HEADER);
  if (!read(wal, 0, header)) return [];
  const bigEndian = header.readUInt32BE(0) === MAGIC + 1;
  let sum = checksum(header.subarray(0, 24), bigEndian, [0, 0]);
  if (header.readUInt32BE(0) >>> 1 !== MAGIC >>> 1 || !holds(header, 24, sum)) return 'damaged';
  const frame = Buffer.alloc(FRAME_HEADER + header.readUInt32BE(8));
  const headers: Buffer[] = [];
  let broken = false;
  let lostCommits = 0;
  for (let at = WAL_HEADER; read(wal, at, frame); at += frame.length) {
    // A frame with another salt is left from before the WAL was last rewound.
    const isCurrent = frame.subarray(8, 16).equals(header.subarray(16, 24));
    sum = checksum(frame.subarray(FRAME_HEADER), bigEndian, checksum(frame.subarray(0, 8), bigEndian, sum));
    broken ||= !isCurrent || !holds(frame, 16, sum);
    if (broken && isCurrent && frame.readUInt32BE(4) > 0) lostCommits++;
    if (!broken && frame.readUInt32BE(0) === 1) {
      headers.push(Buffer.from(frame.subarray(FRAME_HEADER, FRAME_HEADER + FILE_HEADER)));
    }
  }
  // A power cut can tear the last commit, which nobody was told of, and no other.
  return lostCommits > 1 ? 'damaged' : headers;
}

/** `foreign` is the WAL of another file, as after a backup was copied over a store that crashed. */
export function inspectWal(path: string): 'sound' | 'damaged' | 'foreign' {
  const headers = withFile(`${path}-wal`, headersIn) ?? [];
  if (headers === 'damaged') return 'damaged';
  if (headers.length === 0) return 'sound';
  const own = Buffer.alloc(FILE_HEADER);
  if (!withFile(path, (file) => read(file, 0, own))) return 'foreign';
  const stamp = own.readInt32BE(OFFSETS.stamp);
  const follows = headers.some((each) =>
    [OFFSETS.stamp, OFFSETS.previous].some((at) => each.readInt32BE(at) === stamp),
  );
  // A copy made with VACUUM has the same stamp on other pages, and a later schema.
  const sameLayout = headers.some((each) => each.readUInt32BE(OFFSETS.schema) >= own.readUInt32BE(OFFSETS.schema));
  return follows && sameLayout ? 'sound' : 'foreign';
}
