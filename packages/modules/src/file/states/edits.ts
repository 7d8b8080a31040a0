import {
  ArgumentError,
  blocked,
  type Context,
  change,
  defineState,
  failed,
  type Plan,
  param,
  pending,
  type StateFunction,
  settled,
} from '@brine/sdk';
import { Dict } from '@brine/value';
import { NOT_SHOWN, showDiff } from '../../shared/fs/diff.ts';
import { absolutePath, statOf } from '../../shared/fs/paths.ts';
import {
  isEmpty,
  permissionChanges,
  requireAccounts,
  resolvePermissions,
  setPermissions,
} from '../../shared/fs/permissions.ts';
import { readTextFile } from '../../shared/fs/text.ts';
import { replaceFile } from '../../shared/fs/write.ts';
import { modeParam, ownerParams, showChangesParam } from '../../shared/sources/params.ts';
import { commentParams, togglingComment } from '../edits/comment.ts';
import { diffIfPlanning, diffOf, type Edit, prepareEdit, saveEdit } from '../edits/edit.ts';
import { keyValueParams, settingKeys } from '../edits/keyvalue.ts';
import { lineParams, settingLine, timeSuffix } from '../edits/line.ts';
import { ignoreMissingParam, replaceOptions, replaceParams, replacing } from '../edits/replace.ts';

export const fileNameParam = param.text('The path of the file.');
export const notFound = (path: string): Plan => blocked(`${path}: file not found`);
const UNCHANGED = 'No changes needed to be made';

export async function planEdit(
  context: Context,
  edit: Edit,
  args: { backup: string; show_changes: boolean },
): Promise<Plan> {
  if (!edit.changed) return settled(UNCHANGED);
  const diff = args.show_changes ? await diffOf(context, edit) : true;
  return change('Changes would be made', 'Changes were made', { diff }, () => saveEdit(context, edit, args.backup));
}

export const replace = defineState({
  doc: 'Replaces what a regular expression matches in a file.',
  params: { name: fileNameParam, ...replaceParams, ...replaceOptions },
  async plan(args, context) {
    const path = await absolutePath(context, args.name);
    const rewrite = { ...replacing(args), inPlace: true };
    if (!statOf(path)) return args.ignore_if_missing ? settled(UNCHANGED) : notFound(path);
    return planEdit(context, await prepareEdit(path, rewrite), args);
  },
});

export const line = defineState({
  doc: 'Inserts, replaces or deletes one line of a file.',
  params: {
    name: fileNameParam,
    ...lineParams,
    create: param.flag('Create the file if it is missing.').default(false),
    ...ownerParams,
    file_mode: modeParam('The permissions of the file.'),
  },
  async plan(args, context) {
    const path = await absolutePath(context, args.name);
    const rewrite = settingLine(args);
    const found = statOf(path);
    if (!found && !args.create) return notFound(path);
    const edit = await prepareEdit(path, rewrite);
    const wanted = await resolvePermissions(context, args, args.file_mode);
    const adjusted = found ? permissionChanges(found, wanted) : {};
    if (found && !edit.changed && isEmpty(adjusted)) return settled(UNCHANGED);
    const diff = edit.changed ? !args.show_changes || (await diffOf(context, edit)) : undefined;
    const changes = { diff, new: found || edit.changed ? undefined : path, ...adjusted };
    return change('Changes would be made', 'Changes were made', changes, () => {
      requireAccounts(wanted);
      if (!found) return replaceFile(context, path, edit.after, wanted);
      setPermissions(path, wanted);
      return saveEdit(context, edit, args.backup ? timeSuffix() : '');
    });
  },
});

export const keyvalue = defineState({
  doc: 'Sets keys in a file whose lines each hold a key and its value.',
  params: {
    name: fileNameParam,
    key: param.text('One key to set.').optional(),
    value: param.value('Its value.').optional(),
    key_values: param.dict('Several keys, with their values.').optional(),
    ...keyValueParams,
    show_changes: showChangesParam,
    ignore_if_missing: ignoreMissingParam,
    create_if_missing: param.flag('Create the file if it is missing.').default(false),
    search_only: param.ignored('Salt does not use it.'),
  },
  async plan(args, context) {
    const single = args.key !== undefined && args.value != null ? new Dict([[args.key, args.value]]) : undefined;
    const values = single ?? args.key_values;
    if (!values?.size || (single && args.key_values))
      throw new ArgumentError(
        single
          ? 'file.keyvalue can not combine key_values with key and value'
          : 'file.keyvalue key and value not supplied and key_values is empty',
      );
    const path = await absolutePath(context, args.name);
    const isNew = !statOf(path);
    if (isNew && !args.create_if_missing)
      return args.ignore_if_missing
        ? settled(`unable to open ${path}`)
        : blocked(`unable to open ${path}: file not found`);
    const rewrite = settingKeys(values, { ...args, append_if_not_found: args.append_if_not_found || isNew });
    const edit = await prepareEdit(path, rewrite);
    if (!edit.changed) return settled(UNCHANGED);
    const texts = [edit.after.toString(), edit.before.toString()];
    const diff = args.show_changes ? await showDiff(context, texts, rewrite.changes.join('')) : NOT_SHOWN;
    const lines = `${rewrite.changes.length} lines`;
    return change(`File ${path} is set to be changed (${lines})`, `Changed ${lines}`, { diff }, () =>
      saveEdit(context, edit),
    );
  },
});

function commentState(comments: boolean): StateFunction {
  const done = comments ? 'Commented' : 'Uncommented';
  return defineState({
    doc: `${comments ? 'Comments out' : 'Uncomments'} the lines of a file that a regular expression matches.`,
    params: {
      name: fileNameParam,
      ...commentParams,
      ignore_missing: param.flag('No matching line is no error.').default(false),
    },
    async plan({ name, regex, char, backup, ignore_missing }, context) {
      const path = await absolutePath(context, name);
      if (!statOf(path)) return notFound(path);
      const toggle = togglingComment(regex, char, comments);
      const edit = await prepareEdit(path, toggle);
      if (!edit.changed) {
        if (toggle.isDone((await readTextFile(path)).text)) return settled(`Pattern already ${done.toLowerCase()}`);
        return ignore_missing
          ? settled('Pattern not found and ignore_missing set to True')
          : failed(`${regex}: Pattern not found`);
      }
      const predicted = (await diffIfPlanning(context, edit)) ?? new Dict([[path, 'updated']]);
      return pending(`File ${path} is set to be updated`, predicted, async () => {
        await saveEdit(context, edit, backup);
        return { comment: `${done} lines successfully`, changes: { diff: await diffOf(context, edit) } };
      });
    },
  });
}

export const comment = commentState(true);
export const uncomment = commentState(false);
