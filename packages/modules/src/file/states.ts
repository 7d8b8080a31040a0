import type { StateModule } from '@brine/sdk';
import { reversibleStates } from '@brine/sdk';
import { accumulated } from './states/accumulated.ts';
import { append, blockreplace, prepend } from './states/additions.ts';
import { cached, notCached } from './states/cached.ts';
import { decode, serialize } from './states/data.ts';
import { directory } from './states/directory.ts';
import { comment, keyvalue, line, replace, uncomment } from './states/edits.ts';
import { pruned, tidied } from './states/housekeeping.ts';
import { hardlink, symlink } from './states/links.ts';
import { managed } from './states/managed.ts';
import { patch } from './states/patch.ts';
import { absent, copy, exists, missing, mknod, rename, touch } from './states/presence.ts';
import { recurse } from './states/recurse.ts';
import { retentionSchedule } from './states/retention.ts';

export const fileStates: StateModule = {
  doc: 'Files, directories and links: their content, owner and mode.',
  functions: reversibleStates([{ kind: 'files' }], {
    absent,
    accumulated,
    append,
    blockreplace,
    cached,
    comment,
    copy,
    decode,
    directory,
    exists,
    hardlink,
    keyvalue,
    line,
    managed,
    missing,
    mknod,
    not_cached: notCached,
    patch,
    prepend,
    pruned,
    recurse,
    rename,
    replace,
    retention_schedule: retentionSchedule,
    serialize,
    symlink,
    tidied,
    touch,
    uncomment,
  }),
};
