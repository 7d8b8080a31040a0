import { which } from '@brine/runtime';
import { ArgumentError, type Context, ExecutionError, param, runChecked } from '@brine/sdk';
import { Dict } from '@brine/value';
import { readTextFile } from '../shared/fs/text.ts';
import { fetchSource } from '../shared/sources/sources.ts';

const TYPES = ['select', 'boolean', 'string', 'multiselect', 'note', 'password', 'text', 'title', 'error', 'seen'];

/** A line of debconf-set-selections(1). The type `seen` sets that flag of the question, not its answer. */
export interface Selection {
  owner: string;
  question: string;
  type: string;
  value: string;
}

export const withoutDebconf = (): string | undefined =>
  which('debconf-set-selections') ? undefined : 'It needs debconf, which only Debian and its relatives have.';

/** debconf passes over a line that it cannot use, and still succeeds. */
export function checked(selection: Selection): Selection {
  const { owner, question, type, value } = selection;
  if (![owner, question].every((word) => /^[^\s#]\S*$/.test(word))) {
    throw new ArgumentError(`A debconf package and question are one word each, not '${owner}' and '${question}'`);
  }
  if (!TYPES.includes(type)) throw new ArgumentError(`The type of ${question} must be one of ${TYPES.join(', ')}`);
  if (/[\r\n]/.test(value)) throw new ArgumentError(`The answer to ${question} cannot hold a line break`);
  return selection;
}

function parseSelections(text: string): Selection[] {
  const lines = text.replace(/\\\n(?!$)/g, '').split('\n');
  return lines.flatMap((line, index) => {
    if (/^\s*(#|$)/.test(line)) return [];
    const [, owner, question = '', type = '', value = ''] = /^\s*(\S+)\s+(\S+)\s+(\S+)(?:\s(.*))?$/s.exec(line) ?? [];
    if (!owner)
      throw new ExecutionError(`Line ${index + 1} of the debconf answers is not 'package question type value'`);
    return { owner, question, type, value };
  });
}

export const templateParams = {
  template: param.text('The engine that renders the file, such as `jinja`.').optional().unlessEmpty(),
  context: param.dict('Variables for the template.').optional(),
  defaults: param.dict('Variables that `context` overrides.').optional(),
};

export interface SelectionsFile {
  source: string;
  saltenv?: string | undefined;
  template?: string | undefined;
  context?: Dict | undefined;
  defaults?: Dict | undefined;
}

export async function readSelectionsFile(context: Context, file: SelectionsFile): Promise<Selection[]> {
  const { source, saltenv = context.saltenv, template } = file;
  let { text } = await readTextFile(await fetchSource(context, source, { saltenv, skipVerify: true }));
  if (template) {
    const variables = new Dict([...(file.defaults ?? []), ...(file.context ?? [])]);
    const { renderTemplate } = await import('@brine/render');
    text = await renderTemplate(context, { text, path: source, saltenv, engine: template, variables });
  }
  return parseSelections(text).map(checked);
}

/** The selections that debconf does not hold yet. */
export async function unsetAmong(context: Context, selections: readonly Selection[]): Promise<Selection[]> {
  if (selections.length === 0) return [];
  const ask = ({ question, type }: Selection): string =>
    type === 'seen' ? `FGET ${question} seen\n` : `GET ${question}\n`;
  // The exit status is that of the last command, so one that always succeeds ends the list.
  const stdin = `${selections.map(ask).join('')}VERSION 2.0\n`;
  const replies = (await runChecked(context, ['debconf-communicate'], { stdin })).split('\n');
  return selections.filter(({ value }, index) => replies[index]?.trim() !== `0 ${value.trim()}`.trim());
}

export async function applySelections(context: Context, selections: readonly Selection[]): Promise<void> {
  const lines = selections.map(({ owner, question, type, value }) => `${owner} ${question} ${type} ${value}\n`);
  // A backslash at the end joins a line to the next, unless it is the last.
  for (const stdin of lines.join('').split(/(?<=\\\n)/))
    await runChecked(context, ['debconf-set-selections'], { stdin });
}

export async function applySelectionsFile(context: Context, file: SelectionsFile): Promise<void> {
  await applySelections(context, await readSelectionsFile(context, file));
}
