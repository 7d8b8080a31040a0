// New owners and modes for many paths are written down in a few frames, with what they are to become.
import { constants } from 'node:fs';
import type { PermissionEdit, Status } from '../shared/fs/changing.ts';
import type { Frame, ReadFrame } from './record.ts';

type Permitted = Extract<Frame, { kind: 'permitted' }>;

const { S_IFMT, S_IFDIR, S_IFREG } = constants;

export const isFolderStatus = ({ mode }: Status): boolean => (mode & S_IFMT) === S_IFDIR;

/** All else has more to it than such a frame says. */
export const isPlain = (status: Status): boolean =>
  isFolderStatus(status) || ((status.mode & S_IFMT) === S_IFREG && status.nlink === 1);

const isAlike = (a: Status, b: Status): boolean =>
  a.mode === b.mode && a.uid === b.uid && a.gid === b.gid && a.dev === b.dev;

/** Neighbours that are alike share a frame. */
export class PermittedFrames {
  readonly frames: Permitted[] = [];
  readonly #states: string[];
  #last: { edit: PermissionEdit; frame: Permitted } | undefined;

  constructor(states: string[]) {
    this.#states = states;
  }

  add(path: string, edit: PermissionEdit): void {
    if (this.#last?.edit.wanted !== edit.wanted || !isAlike(this.#last.edit.status, edit.status)) {
      this.#last = { edit, frame: this.#frameFor(edit) };
      this.frames.push(this.#last.frame);
    }
    this.#last.frame.paths.push(path);
    this.#last.frame.inos.push(edit.status.ino);
  }

  #frameFor({ status, wanted }: PermissionEdit): Permitted {
    const { dev, uid, gid } = status;
    const before = { mode: status.mode & 0o7777, uid, gid };
    const after = { mode: wanted.mode ?? before.mode, uid: wanted.uid ?? uid, gid: wanted.gid ?? gid };
    const type = isFolderStatus(status) ? 'd' : 'f';
    return { kind: 'permitted', paths: [], dev, inos: [], before, after, type, states: this.#states };
  }
}

/** Gives the frames that those stand for. */
export function* spelledOut(frames: Iterable<ReadFrame>): Generator<ReadFrame> {
  for (const read of frames) {
    if (read.frame.kind !== 'permitted') {
      yield read;
      continue;
    }
    const { paths, dev, inos, before, after, type, states } = read.frame;
    for (const [index, path] of paths.entries()) {
      const same = { type, inode: `${dev}:${inos[index]}`, content: type === 'd' ? '0' : undefined };
      yield { frame: { kind: 'before', path, node: { ...same, ...before } }, kept: undefined };
      yield { frame: { kind: 'after', path, node: { ...same, ...after }, states }, kept: undefined };
    }
  }
}
