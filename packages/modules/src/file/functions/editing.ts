import { type Args, ArgumentError, type Context, type ExecutionFunction, param } from '@brine/sdk';
import { splitWords } from '@brine/sdk/words';
import { str, type Value } from '@brine/value';
import { showDiff, unifiedDiff } from '../../shared/fs/diff.ts';
import { isFile, statOf } from '../../shared/fs/paths.ts';
import { decodeText, encodeText, joinLines, readBytes, readTextFile } from '../../shared/fs/text.ts';
import { overwriteFile } from '../../shared/fs/write.ts';
import { backupSuffixParam, showChangesParam } from '../../shared/sources/params.ts';
import { appendToFile } from '../edits/append.ts';
import { insertionParams, markerParams, replacingBlock } from '../edits/block.ts';
import { commentParams, togglingComment } from '../edits/comment.ts';
import { diffOf, linesOf, prepareEdit, type Rewrite, saveEdit } from '../edits/edit.ts';
import { lineParams, settingLine, timeSuffix } from '../edits/line.ts';
import { replaceOptions, replaceParams, replacing, searchText } from '../edits/replace.ts';
import { runPatch } from '../patch.ts';
import { runAll } from '../programs.ts';
import { onPath } from './define.ts';
import { fileNotFound, readRange } from './reading.ts';

const dryRunParam = param.flag('Only report what would change.').default(false);

interface EditOptions {
  backup: string;
  show_changes: boolean;
  dry_run?: boolean;
}

/** Gives the diff or, without `show_changes`, whether there is one. */
async function edit(context: Context, path: string, rewrite: Rewrite, options: EditOptions): Promise<string | boolean> {
  if (!isFile(path)) throw fileNotFound(path);
  const prepared = await prepareEdit(path, rewrite);
  const report = options.show_changes ? await diffOf(context, prepared) : prepared.changed;
  if (!options.dry_run) await saveEdit(context, prepared, options.backup);
  return report;
}

/** As in Salt, the diff is of the changed lines alone, as if the file had no others. */
async function toggleComment(
  context: Context,
  path: string,
  { regex, char, backup }: Args<typeof commentParams>,
  comment: boolean,
): Promise<string | false> {
  if (!isFile(path)) throw fileNotFound(path);
  const prepared = await prepareEdit(path, togglingComment(regex, char, comment));
  if (!prepared.changed) return false;
  const before = decodeText(prepared.before);
  const after = decodeText(prepared.after);
  const from = linesOf(before);
  const to = linesOf(after);
  const changed = (lines: string[]): string => lines.filter((_, at) => from[at] !== to[at]).join('');
  const diff = await showDiff(context, [before, after], await unifiedDiff(changed(from), changed(to), {}));
  await saveEdit(context, prepared, backup);
  return diff;
}

function commentFunction(verb: string, comment: boolean): ExecutionFunction {
  return onPath({
    doc: `${verb} the lines of a file that a regular expression matches, and gives a diff.`,
    params: commentParams,
    run: (path, args, context) => toggleComment(context, path, args, comment),
  });
}

const linesParams = {
  lines: param.rest('The lines.'),
  args: param.list('The lines, as one argument. Use it for a line that holds `=`.').optional(),
};
const linesIn = ({ lines, args }: { lines: Value[]; args: Value[] | undefined }): string[] => (args ?? lines).map(str);

/** Looks at the end alone, since the file may be a large log. */
async function appendLines(context: Context, path: string, lines: string[]): Promise<void> {
  const stats = statOf(path);
  if (!stats) throw fileNotFound(path);
  const tail =
    stats.isFile() && stats.size > 0 ? (await readRange(path, Math.max(0, stats.size - 4096), 4096)).toString() : '';
  const text = (tail === '' || tail.endsWith('\n') ? '' : '\n') + joinLines(lines);
  await appendToFile(context, path, encodeText(/\r\n[^\n]*$/.test(tail) ? text.replace(/\r?\n/g, '\r\n') : text));
}

function sedExpression(args: {
  before: string;
  after: string;
  limit: string;
  flags: string;
  escape_all: boolean;
  negate_match: boolean;
}): string {
  const quoted = (text: string): string => text.replace(args.escape_all ? /[/^.[$()|*+?{]/g : /\//g, '\\$&');
  const address = args.limit && `/${quoted(args.limit)}/ `;
  return `${address}${args.negate_match ? '!' : ''}s/${quoted(args.before)}/${quoted(args.after)}/${args.flags}`;
}

export const editingFunctions = {
  replace: onPath({
    doc: 'Replaces what a regular expression matches in a file, and gives a diff.',
    params: {
      ...replaceParams,
      dry_run: dryRunParam,
      search_only: param.flag('Only tell whether the pattern matches.').default(false),
      show_changes: replaceOptions.show_changes,
      ignore_if_missing: replaceOptions.ignore_if_missing,
      preserve_inode: param
        .flag('With False, a new file takes the place of the old, and other hard links keep the old content.')
        .default(true),
      backslash_literal: replaceOptions.backslash_literal,
    },
    async run(path, args, context) {
      if (!statOf(path) && args.ignore_if_missing) return false;
      if (args.search_only && isFile(path)) return searchText(await readTextFile(path), args.pattern, args.flags);
      return edit(context, path, { ...replacing(args), inPlace: args.preserve_inode }, args);
    },
  }),
  line: onPath({
    doc: 'Inserts, replaces or deletes one line of a file, and gives a diff, or False if nothing changed.',
    params: lineParams,
    async run(path, args, context) {
      if (args.quiet && !isFile(path)) return false;
      const options = { ...args, backup: args.backup ? timeSuffix() : '', dry_run: context.options.test };
      return (await edit(context, path, settingLine(args), options)) || false;
    },
  }),
  blockreplace: onPath({
    doc: 'Replaces the text between two marker lines of a file, and gives a diff.',
    params: {
      ...markerParams,
      backup: backupSuffixParam,
      dry_run: dryRunParam,
      show_changes: showChangesParam,
      append_newline: param.flag('Add a newline after the content.').default(false),
      ...insertionParams,
    },
    run: (path, args, context) => edit(context, path, replacingBlock(args), args),
  }),
  comment: commentFunction('Comments out', true),
  uncomment: commentFunction('Uncomments', false),
  comment_line: onPath({
    doc: 'Comments out, or uncomments, the lines of a file that a regular expression matches, and gives a diff.',
    params: {
      regex: commentParams.regex,
      char: commentParams.char,
      cmnt: param.flag('With False, uncomment.').default(true),
      backup: commentParams.backup,
    },
    run: (path, args, context) => toggleComment(context, path, args, args.cmnt),
  }),
  append: onPath({
    doc: 'Adds lines at the end of an existing file.',
    params: linesParams,
    run: (path, args, context) =>
      appendLines(context, path, linesIn(args)).then(() => `Wrote ${linesIn(args).length} lines to "${path}"`),
  }),
  prepend: onPath({
    doc: 'Adds lines at the start of a file.',
    params: linesParams,
    async run(path, args, context) {
      await saveEdit(
        context,
        await prepareEdit(path, { inPlace: true, apply: (text) => joinLines(linesIn(args)) + text }),
      );
      return `Prepended ${linesIn(args).length} lines to "${path}"`;
    },
  }),
  write: onPath({
    doc: 'Replaces the content of a file with some lines.',
    params: linesParams,
    async run(path, args, context) {
      await overwriteFile(context, path, joinLines(linesIn(args)));
      return `Wrote ${linesIn(args).length} lines to "${path}"`;
    },
  }),
  patch: onPath({
    doc: 'Runs `patch` on a file or in a directory.',
    first: 'originalfile',
    params: {
      patchfile: param.text('The path of the patch.'),
      options: param.text('Options for `patch`.').default(''),
      dry_run: dryRunParam,
    },
    async run(path, { patchfile, options, dry_run }, context) {
      const content = await readBytes(patchfile);
      if (!content) throw fileNotFound(patchfile);
      return runPatch(context, path, content, [...splitWords(options), ...(dry_run ? ['--dry-run'] : [])]);
    },
  }),
  sed: onPath({
    doc: 'Runs one substitution of `sed` on a file. `file.replace` is safer.',
    params: {
      before: param.text('The pattern.'),
      after: param.text('The replacement.'),
      limit: param.text('Only lines that match this pattern.').default(''),
      backup: backupSuffixParam,
      options: param.text('Options for `sed`.').default('-r -e'),
      flags: param.text('Flags of the substitution.').default('g'),
      escape_all: param.flag('Take the patterns as plain text.').default(false),
      negate_match: param.flag('Only lines that do not match `limit`.').default(false),
    },
    run(path, args, context) {
      if (!statOf(path)) return false;
      const expression = sedExpression(args);
      if (expression.includes('\n'))
        throw new ArgumentError('A newline would start another sed command. Write it as \\n.');
      return runAll(context, [
        'sed',
        `-i${args.backup}`,
        '--follow-symlinks',
        ...splitWords(args.options),
        expression,
        '--',
        path,
      ]);
    },
  }),
};
