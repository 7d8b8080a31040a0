import { type Context, defineFunction, type ExecutionModule, param } from '@brine/sdk';
import { Dict } from '@brine/value';
import { saveEdit } from '../file/edits/edit.ts';
import { decodeText, readBytes, textFileOf } from '../shared/fs/text.ts';
import { IniDocument } from './document.ts';
import { codecOf, formatParams, type IniFormat, noSpacesParam, prepareIni, setOptions } from './operations.ts';

const file_name = param.text('The path of the file.');
const section = param.text('The section.');
const optionParams = {
  file_name,
  section: param.text('The section, or None for an option above the first.').optional(),
  option: param.text('The option.'),
  ...formatParams,
};
const sectionParams = { file_name, section, ...formatParams };

type FileArgs = IniFormat & { file_name: string };

async function read(args: FileArgs): Promise<IniDocument> {
  const decode = (await codecOf(args))?.decode ?? decodeText;
  const bytes = await readBytes(args.file_name);
  return new IniDocument(textFileOf(bytes && decode(bytes)).text, args.separator);
}

async function update<T>(context: Context, args: FileArgs, change: (document: IniDocument) => T): Promise<T> {
  const [edit, outcome] = await prepareIni(args.file_name, args, change);
  if (edit.changed) await saveEdit(context, edit);
  return outcome;
}

export const iniFunctions: ExecutionModule = {
  doc: 'Reads and edits INI files. Comments and layout survive an edit.',
  functions: {
    get_ini: defineFunction({
      doc: 'Gives all the sections and options of a file.',
      params: { file_name, ...formatParams },
      run: async (args) => (await read(args)).toDict(),
    }),
    get_section: defineFunction({
      doc: 'Gives the options of a section.',
      params: sectionParams,
      run: async (args) => new Dict((await read(args)).options(args.section)),
    }),
    get_option: defineFunction({
      doc: 'Gives the value of an option, or None.',
      params: optionParams,
      run: async (args) => (await read(args)).options(args.section || undefined).get(args.option) ?? null,
    }),
    set_option: defineFunction({
      doc: 'Sets options, creating sections and the file as needed, and gives what changed.',
      params: {
        file_name,
        sections: param.dict('The options to set, by section.').default(new Dict()),
        ...formatParams,
        no_spaces: noSpacesParam,
      },
      run: (args, context) => update(context, args, (document) => setOptions(context, document, args.sections)),
    }),
    remove_option: defineFunction({
      doc: 'Removes an option, and gives the value that it had, or None.',
      params: optionParams,
      run: (args, context) =>
        update(context, args, (document) => document.remove(args.section || undefined, args.option) ?? null),
    }),
    remove_section: defineFunction({
      doc: 'Removes a section, and gives the options that it had, or None.',
      params: sectionParams,
      async run(args, context) {
        const options = await update(context, args, (document) => document.removeSection(args.section));
        return options ? new Dict(options) : null;
      },
    }),
  },
};
