import { MASK } from '@brine/runtime';
import { type Context, param } from '@brine/sdk';
import { Dict, dict, isDict, str, type Value } from '@brine/value';
import { type Edit, prepareEdit } from '../file/edits/edit.ts';
import { type Codec, codecNamed, encodingParam } from '../shared/fs/encodings.ts';
import { IniDocument } from './document.ts';

export const formatParams = {
  separator: param.text('What stands between an option and its value.').default('='),
  encoding: encodingParam,
};

export const noSpacesParam = param.flag('Write every option without spaces around its separator.').default(false);

export interface IniFormat {
  separator: string;
  encoding: string | undefined;
  no_spaces?: boolean;
}

export const codecOf = async ({ encoding }: IniFormat): Promise<Codec | undefined> =>
  encoding ? codecNamed(encoding) : undefined;

/** Works out what `change` does to a file, and gives what it returned. */
export async function prepareIni<T>(
  path: string,
  format: IniFormat,
  change: (document: IniDocument) => T,
): Promise<[Edit, T]> {
  const outcomes: T[] = [];
  const edit = await prepareEdit(path, {
    inPlace: true,
    codec: await codecOf(format),
    apply(text) {
      const document = new IniDocument(text, format.separator);
      const before = document.toString();
      outcomes.push(change(document));
      if (format.no_spaces) document.closeUp();
      return document.toString() === before ? text : document.toString();
    },
  });
  return [edit, outcomes[0] as T];
}

/** An old value is not among the known secrets, so it is masked here if its key or its successor says that it is one. */
export function reportValue(context: Context, key: string, value: string, successor = ''): string {
  return context.secrets.isIn(new Dict([[key, [value, successor]]])) ? MASK : value;
}

export function reportOptions(context: Context, options: Map<string, string>): Dict {
  return new Dict(Array.from(options, ([key, value]) => [key, reportValue(context, key, value)]));
}

function setIn(
  context: Context,
  document: IniDocument,
  section: string | undefined,
  options: Dict,
  strict: boolean,
): Dict {
  const old = document.options(section);
  const changes = new Dict();
  const note = (key: string, before: string | undefined, after: string | undefined): void => {
    const shown = (value: string | undefined): Value =>
      value === undefined ? null : reportValue(context, key, value, after);
    if (before !== after) changes.set(key, dict({ before: shown(before), after: shown(after) }));
  };
  const wanted = new Set(Array.from(options.keys(), str));
  for (const key of strict ? old.keys() : []) if (!wanted.has(key)) note(key, document.remove(section, key), undefined);
  for (const [key, value] of options) note(str(key), old.get(str(key)), document.set(section, str(key), str(value)));
  return changes;
}

/** In `sections`, a mapping is a section and anything else an option above the first. `strict` removes other options. */
export function setOptions(context: Context, document: IniDocument, sections: Dict, strict = false): Dict {
  const changes = setIn(
    context,
    document,
    undefined,
    new Dict([...sections].filter(([, value]) => !isDict(value))),
    strict,
  );
  for (const [key, options] of sections) {
    if (!isDict(options)) continue;
    const name = str(key);
    const isNew = !document.has(name);
    document.addSection(name);
    const own = setIn(context, document, name, options, strict);
    if (isNew) changes.set(name, dict({ before: null, after: reportOptions(context, document.options(name)) }));
    else if (own.size > 0) changes.set(name, own);
  }
  return changes;
}
