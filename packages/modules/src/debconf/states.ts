import {
  ArgumentError,
  blocked,
  type Context,
  defineState,
  type Plan,
  param,
  pending,
  type StateModule,
  settled,
} from '@brine/sdk';
import { Dict, isDict, str, type Value } from '@brine/value';
import { SourceMissingError } from '../shared/sources/download.ts';
import type { Selection } from './selections.ts';
import {
  applySelections,
  checked,
  readSelectionsFile,
  templateParams,
  unsetAmong,
  withoutDebconf,
} from './selections.ts';

const readFlag = param.flag('').shape.read;

function selectionOf(owner: string, question: string, answer: Value): Selection {
  const [type, value] = isDict(answer) ? [answer.get('type'), answer.get('value')] : [];
  if (type === undefined || value === undefined) {
    throw new ArgumentError(`The answer to ${question} must be a mapping with 'type' and 'value'`);
  }
  const text =
    type === 'boolean' ? String(readFlag(value)) : [value ?? ''].flat().map(str).join(', ').replace(/\n$/, '');
  return checked({ owner, question, type: str(type), value: text });
}

async function planSelections(context: Context, selections: readonly Selection[]): Promise<Plan> {
  const unset = await unsetAmong(context, selections);
  if (unset.length === 0) return settled('All specified answers are already set');
  const report = (prefix: string): Dict =>
    new Dict(
      unset.map(({ question, type, value }) => [
        question,
        prefix + (type === 'password' ? '(password hidden)' : value),
      ]),
    );
  return pending('Debconf selections would have been set.', report('New value: '), async () => {
    await applySelections(context, unset);
    return { changes: report(''), comment: 'Debconf selections were set.' };
  });
}

export const debconfStates: StateModule = {
  doc: 'The answers that Debian packages ask for when they are installed.',
  unavailable: withoutDebconf,
  functions: {
    set: defineState({
      doc: "Makes sure that a package's questions have these answers.",
      params: {
        name: param.text('The package.'),
        data: param.dict('For each question, a mapping with its `type` and `value`.'),
      },
      plan: ({ name, data }, context) =>
        planSelections(
          context,
          Array.from(data, ([question, answer]) => selectionOf(name, str(question), answer)),
        ),
    }),

    set_file: defineState({
      doc: 'Makes sure that debconf has the answers that a file gives.',
      params: {
        name: param.text('Not used.'),
        source: param.text('The URL or path of a file in the format of `debconf-set-selections`.'),
        ...templateParams,
        saltenv: param.text('The environment that `salt://` means.').optional(),
      },
      async plan(args, context) {
        try {
          return await planSelections(context, await readSelectionsFile(context, args));
        } catch (error) {
          // An earlier state may make a local file.
          if (!(error instanceof SourceMissingError && /^(\/|file:)/.test(args.source))) throw error;
          return { ...blocked(error.message), comment: 'Debconf selections would have been set.' };
        }
      },
    }),
  },
};
