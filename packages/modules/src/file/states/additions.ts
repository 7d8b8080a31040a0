import { type Args, ArgumentError, type Context, defineState, type Plan, param, pending, settled } from '@brine/sdk';
import { str, truthy } from '@brine/value';
import { NOT_SHOWN } from '../../shared/fs/diff.ts';
import { absolutePath, statOf } from '../../shared/fs/paths.ts';
import { ensureParent } from '../../shared/fs/permissions.ts';
import { decodeText, joinLines, splitLines } from '../../shared/fs/text.ts';
import { isPlanning } from '../../shared/planning.ts';
import { readSource, templateOf } from '../../shared/sources/content.ts';
import {
  backupSuffixParam,
  hashParams,
  makedirsParam,
  showChangesParam,
  sourceParam,
  templateParams,
} from '../../shared/sources/params.ts';
import { firstSource } from '../../shared/sources/sources.ts';
import { appendToFile } from '../edits/append.ts';
import { insertionParams, markerParams, replacingBlock } from '../edits/block.ts';
import { diffOf, prepareEdit, saveEdit, terminated } from '../edits/edit.ts';
import { holdsLoosely } from '../edits/presence.ts';
import { accumulatedFor } from './accumulated.ts';
import { fileNameParam, notFound, planEdit } from './edits.ts';
import { runningStateId } from './run.ts';

const sourcesParams = {
  source: sourceParam.default([]),
  source_hash: hashParams.source_hash,
  ...templateParams,
  template: param.value('The engine that renders each source, or None for no rendering.').default('jinja'),
  sources: param.texts('Several sources, all of which are used.').default([]),
  source_hashes: param.texts('A digest for each of `sources`.').default([]),
};

async function textsOfSources(context: Context, args: Args<typeof sourcesParams>): Promise<string[]> {
  if (args.source.length > 0 && args.sources.length > 0)
    throw new ArgumentError('source and sources are mutually exclusive');
  const template = templateOf({ ...args, template: truthy(args.template) ? str(args.template) : undefined });
  const read = async (url: string, sourceHash: string | undefined): Promise<string> =>
    decodeText(await readSource(context, url, { sourceHash, skipVerify: !sourceHash }, template)).replace(
      /^\ufeff/,
      '',
    );
  if (args.source.length > 0) {
    return [await firstSource(args.source, ({ url, sourceHash }) => read(url, sourceHash ?? args.source_hash))];
  }
  const texts: string[] = [];
  for (const [index, url] of args.sources.entries()) texts.push(await read(url, args.source_hashes[index]));
  return texts;
}

export const blockreplace = defineState({
  doc: 'Keeps the text between two marker lines of a file, and leaves the rest alone.',
  params: {
    name: fileNameParam,
    ...markerParams,
    ...sourcesParams,
    backup: backupSuffixParam,
    show_changes: showChangesParam,
    append_newline: param.flag('Add a newline after the content. Default: only if it lacks one.').optional(),
    ...insertionParams,
  },
  async plan(args, context) {
    const path = await absolutePath(context, args.name);
    const gathered = [...accumulatedFor(context, path, runningStateId(context)).values()].flat().map(str);
    const inline = [...(args.content ? [args.content] : []), ...gathered].join('\n');
    const rewrite = replacingBlock({ ...args, content: inline + (await textsOfSources(context, args)).join('') });
    return statOf(path) ? planEdit(context, await prepareEdit(path, rewrite), args) : notFound(path);
  },
});

const additionParams = {
  name: fileNameParam,
  text: param.texts('The text, or a list of pieces. Each piece is added unless the file holds it.').optional(),
  makedirs: makedirsParam,
  show_changes: showChangesParam,
  ...sourcesParams,
};

/** `lackedBy` picks the pieces that a file's text still needs. */
async function planAddition(
  context: Context,
  args: Args<typeof additionParams>,
  atEnd: boolean,
  lackedBy: (text: string, pieces: string[]) => string[],
): Promise<Plan> {
  const path = await absolutePath(context, args.name);
  const fromSources = await textsOfSources(context, args);
  const pieces = fromSources.length > 0 ? fromSources : args.text;
  if (!pieces) throw new ArgumentError('Give the text to add as text, source or sources');
  let lines: string[] = [];
  const edit = await prepareEdit(path, {
    inPlace: true,
    apply(text) {
      lines = lackedBy(text, pieces).flatMap(splitLines);
      if (lines.length === 0) return text;
      return atEnd ? terminated(text) + joinLines(lines) : joinLines(lines) + text;
    },
  });
  if (edit.existed && !edit.changed) return settled(`File ${path} is in correct state`);
  const diff = args.show_changes ? await diffOf(context, edit, { spaced: atEnd }) : NOT_SHOWN;
  const changes = edit.changed ? { diff } : { new: path };
  const predicted = `File ${path} is set to be ${edit.existed ? 'updated' : 'created'}`;
  return pending(predicted, edit.existed ? changes : { new: path, ...(isPlanning(context) && changes) }, async () => {
    ensureParent(context, path, args.makedirs && {}, `${path}: file not found`);
    if (atEnd && edit.existed) await appendToFile(context, path, edit.after.subarray(edit.before.length));
    else await saveEdit(context, edit);
    return { comment: `${atEnd ? 'Appended' : 'Prepended'} ${lines.length} lines`, changes };
  });
}

const looselyLacked = (text: string, pieces: string[]): string[] =>
  pieces.filter((piece) => !holdsLoosely(text, piece));

export const append = defineState({
  doc: 'Adds text at the end of a file, unless the file already holds it.',
  params: {
    ...additionParams,
    ignore_whitespace: param.flag('Text that differs only in its spacing counts as present.').default(true),
  },
  plan: (args, context) =>
    planAddition(context, args, true, (text, pieces) =>
      args.ignore_whitespace
        ? looselyLacked(text, pieces)
        : pieces.filter((piece) => !text.includes(piece.replaceAll('\r\n', '\n'))),
    ),
});

export const prepend = defineState({
  doc: 'Adds text at the start of a file, unless the file already holds it.',
  params: {
    ...additionParams,
    header: param.flag('The text counts as present only at the very start.').default(false),
  },
  plan: (args, context) =>
    planAddition(context, args, false, (text, pieces) => {
      if (!args.header) return looselyLacked(text, pieces);
      return terminated(text).startsWith(joinLines(pieces.flatMap(splitLines))) ? [] : pieces;
    }),
});
