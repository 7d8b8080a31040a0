import { isUtf8 } from 'node:buffer';
import { open } from 'node:fs/promises';
import { ArgumentError, defineFunction, ExecutionError, param } from '@brine/sdk';
import { splitWords } from '@brine/sdk/words';
import { str } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';
import { compileRegex } from '@brine/value/regex';
import { checkCommandsOfArguments } from '../../shared/commands/policy.ts';
import { describeChange, NOT_SHOWN } from '../../shared/fs/diff.ts';
import { type Digest, digestOfFile, findDigest, HASH_TYPES, parseDigest } from '../../shared/fs/hashes.ts';
import { isFile } from '../../shared/fs/paths.ts';
import { expandGlob } from '../../shared/fs/patterns.ts';
import { readBytes, readTextFile } from '../../shared/fs/text.ts';
import { readForDiff, render, templateOf } from '../../shared/sources/content.ts';
import {
  hashParams,
  saltenvParam,
  showChangesParam,
  templateParams,
  verifySslParam,
} from '../../shared/sources/params.ts';
import { signatureParams } from '../../shared/sources/signatures.ts';
import { expectedDigest, fetchSource, sourceName } from '../../shared/sources/sources.ts';
import { withoutLeading } from '../edits/comment.ts';
import { linesOf } from '../edits/edit.ts';
import { bufsizeParam, flagsParam, ignoreMissingParam, patternParam, searchText } from '../edits/replace.ts';
import { runAll } from '../programs.ts';
import { onPath } from './define.ts';

const form = param.choice(HASH_TYPES, 'The kind of digest.').default('sha256');

export const reportDigest = ({ type, hex }: Digest): { hash_type: string; hsum: string } => ({
  hash_type: type,
  hsum: hex,
});

export const fileNotFound = (path: string): ExecutionError => new ExecutionError(`File not found: ${path}`);

/** A file as a template would want it: with `\n` for every line end. */
export async function readAsText(path: string): Promise<string> {
  const bytes = await readBytes(path);
  if (!bytes) throw fileNotFound(path);
  if (!isUtf8(bytes)) throw new ExecutionError(`${path} is not UTF-8 text. Read it with file.read and binary=True.`);
  return bytes.toString().replaceAll('\r\n', '\n');
}

export async function readRange(path: string, offset: number, size: number): Promise<Buffer> {
  const file = await open(path);
  const { buffer, bytesRead } = await file.read(Buffer.alloc(size), 0, size, offset).finally(() => file.close());
  return buffer.subarray(0, bytesRead);
}

const { signature, ...trustParams } = signatureParams;

export const readingFunctions = {
  read: onPath({
    doc: 'Gives the content of a file.',
    params: { binary: param.flag('Give bytes instead of text.').default(false) },
    run: async (path, { binary }) => (binary ? await readBytes(path) : undefined) ?? readAsText(path),
  }),
  seek_read: onPath({
    doc: 'Gives some bytes from within a file.',
    params: { size: param.int('How many.'), offset: param.int('Where they start.') },
    async run(path, { size, offset }) {
      if (size < 0 || size >= 2 ** 28 || offset < 0)
        throw new ArgumentError('size must be below 256 MiB, and neither it nor offset negative');
      return readRange(path, offset, size);
    },
  }),
  get_hash: onPath({
    doc: 'Gives the digest of a file.',
    params: { form, chunk_size: param.ignored('The file is read in pieces of a fixed size.') },
    run: (path, args) => digestOfFile(path, args.form),
  }),
  get_sum: onPath({
    doc: 'Gives the digest of a file, or `File not found`.',
    params: { form },
    run: (path, args) => (isFile(path) ? digestOfFile(path, args.form) : 'File not found'),
  }),
  check_hash: onPath({
    doc: 'Tells whether a file has a digest.',
    params: { file_hash: param.text('The digest, alone or as `TYPE=DIGEST`.') },
    async run(path, { file_hash }) {
      const digest = parseDigest(file_hash);
      if (!digest) throw new ArgumentError(`'${file_hash}' is not a whole ${HASH_TYPES.join(', ')} digest`);
      return (await digestOfFile(path, digest.type)) === digest.hex;
    },
  }),
  get_source_sum: defineFunction({
    doc: 'Gives the digest that a `source_hash` stands for.',
    params: {
      file_name: param.text('Where the file will go.').optional(),
      source: param.text('The URL of the file.').default(''),
      ...hashParams,
      saltenv: saltenvParam,
      verify_ssl: verifySslParam,
      ...trustParams,
    },
    async run({ source, saltenv, ...args }, context) {
      const names = { sourceHashName: args.source_hash_name, destination: args.file_name };
      const digest = await expectedDigest(context, source, {
        sourceHash: args.source_hash,
        ...names,
        saltenv,
        verifySsl: args.verify_ssl,
        signing: { ...args, signature: undefined },
      });
      if (!digest) throw new ArgumentError("file.get_source_sum needs the argument 'source_hash'");
      return reportDigest(digest);
    },
  }),
  extract_hash: onPath({
    doc: 'Finds the digest of one file in a checksum file.',
    first: 'hash_fn',
    params: {
      hash_type: param.text('The kind of digest to look for; empty for any.').default('sha256'),
      file_name: param.text('A path whose name to look for.').default(''),
      source: param.text('A URL whose name to look for.').default(''),
      source_hash_name: hashParams.source_hash_name,
    },
    async run(path, args) {
      const names = [args.source_hash_name ?? '', sourceName(args.file_name), sourceName(args.source)].filter(Boolean);
      const digest = findDigest(
        await readAsText(path),
        names,
        HASH_TYPES.find((type) => type === args.hash_type),
      );
      return digest ? reportDigest(digest) : null;
    },
  }),
  get_diff: defineFunction({
    doc: 'Gives a unified diff of two files, each a path or a URL.',
    params: {
      file1: param.text('The old file.'),
      file2: param.text('The new file.'),
      saltenv: saltenvParam,
      show_filenames: param.flag('Name the files in the heading.').default(true),
      show_changes: showChangesParam,
      template: param.ignored('Only used by states.'),
      source_hash_file1: hashParams.source_hash,
      source_hash_file2: hashParams.source_hash,
    },
    async run({ saltenv, ...args }, context) {
      const fetch = (url: string, sourceHash?: string): Promise<string> =>
        fetchSource(context, url, { saltenv, sourceHash, skipVerify: !sourceHash });
      const old = await fetch(args.file1, args.source_hash_file1);
      const now = await fetch(args.file2, args.source_hash_file2);
      if ((await digestOfFile(old)) === (await digestOfFile(now))) return '';
      if (!args.show_changes) return NOT_SHOWN;
      return describeChange(
        context,
        await readForDiff(old),
        await readForDiff(now),
        args.show_filenames ? { labels: [old, now] } : {},
      );
    },
  }),
  search: onPath({
    doc: 'Tells whether a regular expression matches anywhere in a file.',
    params: {
      pattern: patternParam,
      flags: flagsParam,
      bufsize: bufsizeParam,
      ignore_if_missing: ignoreMissingParam,
      multiline: param.flag('Add the flag `MULTILINE`.').default(false),
    },
    async run(path, { pattern, flags, ignore_if_missing, multiline }) {
      const file = await readTextFile(path);
      if (!file.exists && !ignore_if_missing) throw fileNotFound(path);
      return file.exists && searchText(file, pattern, { ...flags, multiline: multiline || flags.multiline });
    },
  }),
  contains: onPath({
    doc: 'Tells whether a file holds some text.',
    params: { text: param.text('The text.') },
    async run(path, { text }) {
      const file = await readTextFile(path);
      return file.exists && file.text.includes(text.trim());
    },
  }),
  contains_regex: onPath({
    doc: 'Tells whether a regular expression matches in some line of a file.',
    params: { regex: patternParam, lchar: param.text('Characters to strip from the start of each line.').default('') },
    run: async (path, { regex, lchar }) =>
      linesOf((await readTextFile(path)).text).some((line) => compileRegex(regex).search(withoutLeading(line, lchar))),
  }),
  contains_glob: onPath({
    doc: 'Tells whether the whole content of a file matches a glob.',
    params: { glob_expr: param.text('The glob.') },
    async run(path, { glob_expr }) {
      const file = await readTextFile(path);
      return file.exists && matchesGlob(file.text, glob_expr);
    },
  }),
  grep: onPath({
    doc: 'Runs `grep` on a file, or on the files that a shell pattern matches.',
    params: { pattern: param.text('What to look for.'), opts: param.rest('Options for `grep`.') },
    run(path, { pattern, opts }, context) {
      const matched = expandGlob(path);
      const options = opts.map(str).flatMap(splitWords);
      return runAll(context, ['grep', ...options, '-e', pattern, '--', ...(matched.length > 0 ? matched : [path])]);
    },
  }),
  apply_template_on_contents: defineFunction({
    doc: 'Renders some text as a template.',
    harmless: true,
    rendersArguments: true,
    params: { contents: param.text('The text.'), ...templateParams, saltenv: saltenvParam },
    run({ contents, saltenv, ...args }, context) {
      const template = templateOf(args);
      if (!template) throw new ArgumentError("file.apply_template_on_contents needs the argument 'template'");
      checkCommandsOfArguments(context);
      return render(context, contents, template, { saltenv });
    },
  }),
};
