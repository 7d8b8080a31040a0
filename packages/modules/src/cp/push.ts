import { createHash } from 'node:crypto';
import { open, realpath, rm } from 'node:fs/promises';
import { basename, isAbsolute, join, relative } from 'node:path';
import { ArgumentError, type Context, defineFunction, ExecutionError, type ExecutionFunction, param } from '@brine/sdk';
import { matchesGlob } from '@brine/value/glob';
import { isFile, walk } from '../shared/fs/paths.ts';
import { optionalText } from '../shared/optional.ts';

/** The most that the protocol takes in a message. */
const PIECE_BYTES = 256 * 1024;

const path = param.custom('path', 'An absolute path.', (value) => {
  if (typeof value === 'string' && isAbsolute(value)) return value;
  throw new ArgumentError('must be an absolute path');
});
const upload_path = optionalText("The path to give it on the master, below the minion's folder.");

/** A file that grows meanwhile, as a log does, is sent as long as it was at the start. */
async function push(context: Context, source: string, destination: string): Promise<void> {
  if (!isFile(source)) throw new ExecutionError(`${source} is not a file`);
  const file = await open(source);
  try {
    // The files of /proc and /sys do not tell their size.
    const whole = /^\/(proc|sys)\//.test(source) ? await file.readFile() : undefined;
    const size = whole?.length ?? (await file.stat()).size;
    const hash = createHash('sha256');
    for (let offset = 0; offset === 0 || offset < size; offset += PIECE_BYTES) {
      context.signal.throwIfAborted();
      const data = Buffer.alloc(Math.min(PIECE_BYTES, size - offset));
      const read = whole?.copy(data, 0, offset) ?? (await file.read({ buffer: data, position: offset })).bytesRead;
      if (read < data.length) throw new ExecutionError(`${source} became shorter while it was being sent`);
      hash.update(data);
      const sha256 = offset + data.length === size ? hash.digest('hex') : undefined;
      const taken = await context.agent.askMaster('file.push', { path: destination, size, offset, data, sha256 });
      if (!taken) throw new ExecutionError('There is no master to push to');
    }
  } finally {
    await file.close();
  }
}

export const pushingFunctions: Record<string, ExecutionFunction> = {
  push: defineFunction({
    doc: "Sends a file to `minions/ID/files` in the master's `cachedir`. The master needs `file_recv: True`.",
    params: {
      path,
      keep_symlinks: param.flag("Store it under the link's path, and not the target's.").default(false),
      upload_path,
      remove_source: param.flag('Remove it once the master has it.').default(false),
    },
    async run(args, context) {
      const source = args.keep_symlinks ? args.path : await realpath(args.path);
      await push(context, source, args.upload_path ?? source);
      if (args.remove_source) await rm(source);
      return true;
    },
  }),
  push_dir: defineFunction({
    doc: 'As `cp.push`, for the files below a folder. False if there are none.',
    params: { path, glob: optionalText('Only the files whose name matches this.'), upload_path },
    async run(args, context) {
      const top = await realpath(args.path);
      const below = isFile(top) ? [top] : Array.from(walk(top), (entry) => entry.path).filter(isFile);
      const files = below.filter((file) => matchesGlob(basename(file), args.glob ?? '*'));
      for (const file of files) await push(context, file, join(args.upload_path ?? top, relative(top, file)));
      return files.length > 0;
    },
  }),
};
