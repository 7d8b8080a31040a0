// The helpers of this folder say here what they are about to change, so that a state run can keep it for `state.undo`.
import type { Stats } from 'node:fs';
import type { Span } from './spans.ts';

/**
 * `permissions` leaves the content alone. `tree` may change all that lies below the path too. With `removal` all of it
 * loses its name, whatever takes its place, and none is written to.
 */
export type Extent = 'permissions' | 'content' | 'tree' | 'removal';

/** What a file is going to hold, or its digest where that is known. */
export type NewContent = Uint8Array | string | { sha256?: string | undefined } | AsyncIterable<Uint8Array>;

/** The whole content before and after, and a file that begins with a copy of both. */
export interface JournalledEdit {
  before: Span;
  after: Span;
  journal: string;
}

export type InPlaceChange = JournalledEdit | { append: Uint8Array };

export type Status = Pick<Stats, 'dev' | 'ino' | 'nlink' | 'mode' | 'uid' | 'gid' | 'ctimeMs'>;

export interface PermissionEdit {
  path: string;
  /** Of the path itself, even if it is a link. */
  status: Status;
  wanted: { uid?: number | undefined; gid?: number | undefined; mode?: number | undefined };
}

export interface ChangeListener {
  aboutToChange(path: string, extent: Extent): void;
  aboutToEdit(path: string, edit: InPlaceChange): void;
  /** Says of each whether it has dealt with it. The others are announced one by one. */
  aboutToSetPermissions(edits: readonly PermissionEdit[]): boolean[] | undefined;
  /** A new file is renamed over it. */
  aboutToReplace(path: string, content: NewContent): void;
  aboutToMove(source: string, destination: string): void;
  /** The move could not be made by a rename. It may still be made by copying. */
  notRenamed(source: string, destination: string): void;
  /** From now on the file at the path may change under another name. */
  aboutToLink(path: string): void;
  /** Nothing was there, so this can be said afterwards. `stats` saves a look at it. */
  hasMadeFolder(path: string, stats: Stats | undefined): void;
  /** The folder is to be removed. True if the listener has done that, by moving it to a place of its own. */
  takeFolder(path: string): boolean;
}

/** A thread runs one job at a time, and some helpers take no context. */
let listener: ChangeListener | undefined;

export function listenToChanges(next: ChangeListener | undefined): void {
  listener = next;
}

export const aboutToChange = (path: string, extent: Extent): void => listener?.aboutToChange(path, extent);
export const aboutToEdit = (path: string, edit: InPlaceChange): void => listener?.aboutToEdit(path, edit);
export const aboutToSetPermissions = (edits: readonly PermissionEdit[]): boolean[] | undefined =>
  listener?.aboutToSetPermissions(edits);
export const aboutToReplace = (path: string, content: NewContent): void => listener?.aboutToReplace(path, content);
export const aboutToMove = (source: string, destination: string): void => listener?.aboutToMove(source, destination);
export const notRenamed = (source: string, destination: string): void => listener?.notRenamed(source, destination);
export const aboutToLink = (path: string): void => listener?.aboutToLink(path);
export const hasMadeFolder = (path: string, stats: Stats | undefined): void => listener?.hasMadeFolder(path, stats);
export const takeFolder = (path: string): boolean => listener?.takeFolder(path) ?? false;
