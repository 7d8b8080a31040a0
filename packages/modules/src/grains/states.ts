import {
  type Changes,
  type Context,
  defineState,
  failed,
  type Outcome,
  type Plan,
  param,
  pending,
  type StateModule,
  settled,
} from '@brine/sdk';
import { delimiter, destructive, type Edit, force, holds, replaceEdit, setEdit } from '@brine/sdk/grains-edits';
import { Dict, deepCopy, equals, str, traverse, truthy, type Value } from '@brine/value';
import { saveGrains } from './store.ts';

const name = param.text('The grain, or a path such as `app:roles`.');
const items = param.value('An item, or a list of them.');

interface Path {
  name: string;
  delimiter: string;
}

const lookUp = (grains: Dict, path: Path): Value | undefined => traverse(grains, path.name, path.delimiter);
const shown = (path: Path): string => path.name.replaceAll(path.delimiter, ':');
const listAt = (grains: Dict, path: Path): Value[] => [lookUp(grains, path) ?? []].flat();
const notAList = (path: Path): Plan => failed(`Grain ${shown(path)} is not a valid list`);

const withItems =
  (path: Path, wanted: Value[]) =>
  (grains: Dict): Edit => {
    const list = listAt(grains, path);
    for (const item of wanted) if (!holds(list, item)) list.push(item);
    return replaceEdit(grains, path.name, list, path.delimiter);
  };

/** An edit that would be refused fails the dry run too. */
function planEdit(
  context: Context,
  workOut: (grains: Dict) => Edit,
  [comment, changes]: [string, Changes],
  report: (saved: Dict) => Outcome,
): Plan {
  const { refusal } = workOut(context.grains);
  if (refusal) return failed(refusal);
  return pending(comment, changes, async () => {
    const edit = await saveGrains(context, workOut);
    return edit.refusal ? { result: false, comment: edit.refusal } : report(edit.values);
  });
}

export const grainsStates: StateModule = {
  doc: 'Keeps grains in the grains file.',
  onDevice: true,
  functions: {
    exists: defineState({
      doc: 'Fails unless a grain exists.',
      params: { name, delimiter },
      plan: (args, { grains }) =>
        lookUp(grains, args) === undefined ? failed('Grain does not exist') : settled('Grain exists'),
    }),
    present: defineState({
      doc: 'Gives a grain a value.',
      params: { name, value: param.value('The value.'), delimiter, force },
      plan(args, context) {
        const grain = shown(args);
        const present = lookUp(context.grains, args);
        if (present !== undefined && equals(present, args.value)) return settled('Grain is already set');
        return planEdit(
          context,
          (grains) => setEdit({ ...args, key: args.name, val: args.value, destructive: false }, grains),
          present === undefined
            ? [`Grain ${grain} is set to be added`, { new: grain }]
            : [`Grain ${grain} is set to be changed`, { changed: new Dict([[grain, args.value]]) }],
          (changes) => ({ comment: `Set grain ${grain} to ${str(args.value)}`, changes }),
        );
      },
    }),
    absent: defineState({
      doc: 'Sets a grain to None, or deletes it.',
      params: { name, destructive, delimiter, force },
      plan(args, context) {
        const grain = shown(args);
        const present = lookUp(context.grains, args);
        if (present === undefined) return settled(`Grain ${grain} does not exist`);
        if (present === null && !args.destructive) return settled('Grain is already set');
        const changes = args.destructive ? { deleted: grain } : { grain, value: null };
        const [expected, done] = args.destructive
          ? [`Grain ${grain} is set to be deleted`, `Grain ${grain} was deleted`]
          : [`Value for grain ${grain} is set to be deleted (None)`, `Value for grain ${grain} was set to None`];
        const workOut = (grains: Dict): Edit => setEdit({ ...args, key: args.name, val: null }, grains);
        return planEdit(context, workOut, [expected, changes], () => ({ comment: done, changes }));
      },
    }),
    list_present: defineState({
      doc: 'Makes sure that a list holds some items, creating the list if there is none.',
      params: { name, value: items, delimiter },
      plan(args, context) {
        const grain = shown(args);
        const value = str(args.value);
        const present = lookUp(context.grains, args);
        if (truthy(present) && !Array.isArray(present)) return notAList(args);
        const wanted = [args.value].flat();
        if (Array.isArray(present) && wanted.every((item) => holds(present, item))) {
          return settled(`Value ${value} is already in grain ${grain}`);
        }
        const expected = truthy(present)
          ? `Value ${value} is set to be appended to grain ${grain}`
          : `Grain ${grain} is set to be added`;
        return planEdit(context, withItems(args, wanted), [expected, { new: deepCopy(present ?? '') }], (saved) => ({
          comment: `Append value ${value} to grain ${grain}`,
          changes: { new: saved },
        }));
      },
    }),
    list_absent: defineState({
      doc: 'Makes sure that a list lacks some items.',
      params: { name, value: items, delimiter },
      plan(args, context) {
        const grain = shown(args);
        const present = lookUp(context.grains, args);
        if (!truthy(present)) return settled(`Grain ${grain} does not exist`);
        if (!Array.isArray(present)) return notAList(args);
        const unwanted = [args.value].flat();
        const deleted = unwanted.filter((item) => holds(present, item));
        const describe = (fate: string): string =>
          unwanted
            .map((item) => `Value ${str(item)} ${holds(deleted, item) ? fate : `is absent from grain ${grain}`}`)
            .join('\n');
        if (deleted.length === 0) return settled(describe(''));
        const workOut = (grains: Dict): Edit =>
          replaceEdit(
            grains,
            args.name,
            listAt(grains, args).filter((item) => !holds(deleted, item)),
            args.delimiter,
          );
        return planEdit(context, workOut, [describe(`in grain ${grain} is set to be deleted`), { deleted }], () => ({
          comment: describe(`was deleted from grain ${grain}`),
          changes: { deleted },
        }));
      },
    }),
    append: defineState({
      doc: 'Adds to a list that exists already.',
      params: {
        name,
        value: items,
        convert: param.flag('Turn a grain that is no list into one.').default(false),
        delimiter,
      },
      plan(args, context) {
        const grain = shown(args);
        const value = str(args.value);
        const present = lookUp(context.grains, args);
        if (present === undefined) return failed(`Grain ${grain} does not exist`);
        if (!Array.isArray(present) && !args.convert) return notAList(args);
        const wanted = [args.value].flat();
        if (Array.isArray(present) && wanted.every((item) => holds(present, item))) {
          return settled(`Value ${value} is already in the list for grain ${grain}`);
        }
        const expected = Array.isArray(present)
          ? `Value ${value} in grain ${grain} is set to be added`
          : `Grain ${grain} is set to be converted to list and value ${value} will be added`;
        const changes = { added: args.value };
        return planEdit(context, withItems(args, wanted), [expected, changes], () => ({
          comment: `Value ${value} was added to grain ${grain}`,
          changes,
        }));
      },
    }),
  },
};
