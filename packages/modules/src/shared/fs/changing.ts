// The helpers of this folder say here what they are about to change, so that a state run can keep it for `state.undo`.

/** `permissions` leaves the content alone. `tree` may also remove or replace all that lies below the path. */
export type Extent = 'permissions' | 'content' | 'tree';

export interface ChangeListener {
  aboutToChange(path: string, extent: Extent): void;
  aboutToMove(source: string, destination: string): void;
  /** From now on the file may change under another name. */
  aboutToLink(target: string): void;
}

/** A thread runs one job at a time, and some helpers take no context. */
let listener: ChangeListener | undefined;

export function listenToChanges(next: ChangeListener | undefined): void {
  listener = next;
}

export const aboutToChange = (path: string, extent: Extent): void => listener?.aboutToChange(path, extent);
export const aboutToMove = (source: string, destination: string): void => listener?.aboutToMove(source, destination);
export const aboutToLink = (target: string): void => listener?.aboutToLink(target);
