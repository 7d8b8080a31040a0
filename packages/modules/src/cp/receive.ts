import { createHash } from 'node:crypto';
import { rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { makePrivateFolder } from '@brine/runtime';
import { ArgumentError, type Context, defineFunction, ExecutionError, param } from '@brine/sdk';
import { Dict, str, truthy, type Value } from '@brine/value';
import { appendBytes } from '../file/edits/append.ts';
import { childPath, isFile, isFolder } from '../shared/fs/paths.ts';
import { makeFolders } from '../shared/fs/permissions.ts';
import { overwriteFile } from '../shared/fs/write.ts';
import { cacheFolder } from '../shared/os/data-folder.ts';

const MAX_CHUNK_BYTES = 256 * 1024 * 1024;

function unpack(chunk: Value, compressed: boolean): Uint8Array {
  const bytes = chunk instanceof Uint8Array ? chunk : Buffer.from(str(chunk), 'base64');
  try {
    return compressed ? gunzipSync(bytes, { maxOutputLength: MAX_CHUNK_BYTES }) : bytes;
  } catch (cause) {
    throw new ArgumentError('The chunk is not gzip data of at most 256 MiB. For plain data, set compressed=False.', {
      cause,
    });
  }
}

/** Where the pieces of a file gather, so that a transfer that breaks off leaves the old content. */
function gatheringPlace(context: Context, dest: string): string {
  const folder = cacheFolder(context, 'incoming');
  makePrivateFolder(folder);
  return join(folder, createHash('sha256').update(dest).digest('hex'));
}

export const receivingFunctions = {
  recv: defineFunction({
    doc: 'Writes the files that `salt-cp` sends.',
    params: {
      files: param.dict('The content of each file, by its name.'),
      dest: param.text('A directory, or the path for one file.'),
    },
    async run({ files, dest }, context) {
      if (!isFolder(dest) && (dest.endsWith('/') || files.size > 1 || !isFolder(dirname(dest)))) {
        throw new ExecutionError(
          `Destination unavailable: ${files.size > 1 || dest.endsWith('/') ? dest : dirname(dest)} is not a directory`,
        );
      }
      const written = new Dict();
      for (const [name, content] of files) {
        const path = isFolder(dest) ? childPath(dest, basename(str(name))) : dest;
        await overwriteFile(context, path, content instanceof Uint8Array ? content : str(content));
        written.set(path, true);
      }
      return written;
    },
  }),
  recv_chunked: defineFunction({
    doc: 'Writes one piece of a file that `salt-cp --chunked` sends.',
    params: {
      dest: param.text('The path.'),
      chunk: param.value('Bytes, or base64 text. None makes a directory.'),
      append: param
        .value(
          'Whether to add to the file, instead of starting it. None, then `more` and at the end `last`, gather the pieces aside and replace the file in one step.',
        )
        .default(false),
      compressed: param.flag('The chunk is gzip data.').default(true),
      mode: param.int('The permission bits of a new file, as a number.').optional(),
    },
    async run({ dest, chunk, append, compressed, mode }, context) {
      if (chunk === null && isFile(dest)) throw new ExecutionError(`Path exists and is a file: ${dest}`);
      makeFolders(context, chunk === null ? dest : dirname(dest));
      if (chunk === null) return true;
      const bytes = unpack(chunk, compressed);
      const options = { mode: mode === undefined ? mode : mode & 0o7777 };
      if (append === null) await writeFile(gatheringPlace(context, dest), bytes);
      else if (append === 'more' || append === 'last') {
        const gathered = gatheringPlace(context, dest);
        if (!isFile(gathered)) throw new ExecutionError(`The earlier pieces of ${dest} are gone. Send it again.`);
        await appendBytes(gathered, bytes);
        if (append === 'last')
          await overwriteFile(context, dest, { from: gathered }, options).finally(() => rm(gathered));
      } else if (truthy(append)) await appendBytes(dest, bytes);
      else await overwriteFile(context, dest, bytes, options);
      return true;
    },
  }),
};
