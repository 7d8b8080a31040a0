import { type Dict, isDict, type Pieces, repr, str, traverse, truthy, type Value } from '@brine/value';
import { nested } from './nested.ts';
import type { OutputOptions } from './options.ts';
import { type Color, Style, terminalSafe } from './style.ts';

const NAMES_SHOWN = 20;

/** One distinct change, failure or reason, with its minions. */
interface Entry {
  sign: string;
  title: string;
  minions: string;
  lines: string[];
  note: string | undefined;
}

interface Section {
  /** None for the changes of a plan of the live tree. */
  title: string | undefined;
  color: Color;
  entries: Entry[];
}

const CAUSES = [
  [null, undefined],
  ['change', 'Caused by this change'],
  ['both', 'Caused by this change, on top of earlier drift'],
  ['drift', 'Drift that was there before'],
  ['unknown', 'Change or drift: the live tree did not run, so they cannot be told apart'],
] as const;

const textAt = (data: Value, ...path: string[]): string => str(traverse(data, path) ?? '');
const listAt = (data: Value, ...path: string[]): Value[] => [traverse(data, path) ?? []].flat();
const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;
const linesOf = (text: string): string[] => text.replace(/\n$/, '').split('\n');

/** Without the head that names no file, and the empty lines that `file.append` and its like have after each `@@`. */
const diffLines = (diff: string): string[] =>
  linesOf(diff.replace(/^--- \n\n?\+\+\+ \n\n?/, '').replace(/^(@@ .* @@\n)\n/gm, '$1'));

const isByPath = ([name, value]: [Value, Value]): boolean => str(name).startsWith('/') && isDict(value);

function changeLines(changes: Value): string[] {
  if (!isDict(changes)) return linesOf(str(changes));
  return [...changes].flatMap(([name, value]) => {
    if (name === 'diff' && typeof value === 'string') return diffLines(value);
    if (isDict(value) && value.has('diff')) return [`${str(name)}:`, ...changeLines(value)];
    if (isDict(value) && isByPath([name, value])) {
      // `file.recurse` names a folder twice.
      const lines = changeLines(value);
      return value.has(name) ? lines : lines.map((line) => `${str(name)}: ${line}`);
    }
    if (name === 'removed' && Array.isArray(value)) return value.flatMap((path) => linesOf(`removed: ${str(path)}`));
    return linesOf(`${str(name)}: ${typeof value === 'string' ? value : repr(value)}`);
  });
}

/** Beside other changes, the comment may have what they lack, such as the target of a link. */
const speaksForItself = (changes: Value): boolean =>
  isDict(changes) &&
  (changes.has('diff') ||
    changes.has('cmd') ||
    [...changes].some(isByPath) ||
    [...changes.values()].some(speaksForItself));

function entryOf(sign: string, group: Dict): Entry {
  const ids = listAt(group, 'minions').map(str);
  const more = ids.length > NAMES_SHOWN ? ` and ${ids.length - NAMES_SHOWN} more (see --out=json)` : '';
  const name = group.has('name') ? ` (${textAt(group, 'name')})` : '';
  const changes = group.get('changes') ?? null;
  const told =
    sign !== '!' && speaksForItself(changes) ? [] : linesOf(textAt(group, group.has('reason') ? 'reason' : 'comment'));
  return {
    sign,
    title: group.has('state') ? textAt(group, 'state') + name : 'no plan',
    minions: `${counted(ids.length, 'minion')}: ${ids.slice(0, NAMES_SHOWN).join(', ')}${more}`,
    lines: [...told, ...(truthy(changes) ? changeLines(changes) : [])],
    note: textAt(group, 'unpredictable') || undefined,
  };
}

function sectionsOf(plan: Dict): Section[] {
  const groups = (name: string): Dict[] => listAt(plan, name).filter(isDict);
  const entries = (sign: string, found: Dict[]): Entry[] => found.map((group) => entryOf(sign, group));
  const causedBy = (name: string, cause: Value): Dict[] =>
    groups(name).filter((group) => (group.get('cause') ?? null) === cause);
  const failures = groups('failures');
  const isOld = (group: Dict): boolean => group.get('cause') === 'drift';
  const sections: Section[] = [
    ...CAUSES.map(([cause, title]): Section => {
      return { title, color: 'lightYellow', entries: entries('~', causedBy('changes', cause)) };
    }),
    { title: 'Drift that this change no longer puts right', color: 'gray', entries: entries('=', groups('dropped')) },
    {
      title: 'Would fail',
      color: 'red',
      entries: entries(
        '!',
        failures.filter((group) => !isOld(group)),
      ),
    },
    { title: 'Would fail, as with the live tree', color: 'red', entries: entries('!', failures.filter(isOld)) },
    { title: 'Not planned, and left out of an apply', color: 'magenta', entries: entries('?', groups('unplanned')) },
  ];
  return sections.filter((section) => section.entries.length > 0);
}

function subjectOf(plan: Dict): string {
  const sources = ['files', 'pillar'].flatMap((kind) => {
    if (!plan.has(kind)) return [];
    const commits = listAt(plan, kind, 'commits').map((commit) => str(commit).slice(0, 10));
    const ref = `${textAt(plan, kind, 'ref')} (${commits.join(', ')})`;
    return `, ${kind} from ${commits.length > 0 ? ref : listAt(plan, kind, 'folders').map(str).join(', ')}`;
  });
  const environments = ['saltenv', 'pillarenv']
    .filter((name) => textAt(plan, name))
    .map((name) => `, ${name} ${textAt(plan, name)}`);
  const states = listAt(plan, 'sls').map(str).join(', ') || 'highstate';
  return `${states} on ${listAt(plan, 'target').map(str).join(',')}${[...environments, ...sources].join('')}`;
}

function summaryOf(plan: Dict): string {
  const count = (name: string): number => Number(textAt(plan, 'summary', name));
  const open = count('unpredictable') > 0 ? ` (${count('unpredictable')} not predictable)` : '';
  const changes = `${counted(count('changes'), 'change')}${open} on ${counted(count('changing'), 'minion')}`;
  const rest = `${count('unchanged')} unchanged, ${count('failed')} failing, ${count('unplanned')} not planned`;
  return `Plan: ${count('changes') > 0 ? changes : 'no changes'}; ${rest}.`;
}

function nextStepOf(plan: Dict): string[] {
  const id = textAt(plan, 'id');
  const until = `until ${textAt(plan, 'expires')}`;
  const approved = plan.has('approved') ? `Approved by ${textAt(plan, 'approved', 'user')}. ` : '';
  const steps: Record<string, string> = {
    ready: `${approved}To apply it, ${until}: brine apply ${id}`,
    unapproved: `Another user than ${textAt(plan, 'user')} must approve it, ${until}: brine approve ${id}`,
    applied: `${approved}Applied by ${textAt(plan, 'applied', 'user')}, as job ${textAt(plan, 'applied', 'jid')}.`,
    expired: 'It has expired.',
    planning: 'It is not finished.',
  };
  return [steps[textAt(plan, 'status')] ?? []].flat();
}

const isPlan = (data: Value): data is Dict => isDict(data) && data.has('id') && data.has('status');

/** The answer of `plan.create` and `plan.show`. */
export function plan(data: Value, options: OutputOptions): Pieces {
  if (!isPlan(data)) return nested(data, options);
  const style = new Style(options);
  const paint = (color: Color, text: string): string => style.paintStripped(color, text);
  const diffLine = (line: string): string => paint(line[0] === '+' ? 'green' : line[0] === '-' ? 'red' : 'reset', line);
  const blocks = sectionsOf(data).flatMap(({ title, color, entries }) => [
    ...(title ? [paint('white', `${title}:`)] : []),
    ...entries.map(({ sign, title, minions, lines, note }) => {
      const body = [paint('cyan', minions), ...lines.map(diffLine), ...(note ? [paint('magenta', note)] : [])];
      return [paint(color, `${sign} ${title}`), ...body].join('\n    ');
    }),
  ]);
  const end = [summaryOf(data), ...nextStepOf(data)].map((line) => paint('white', line)).join('\n');
  return [paint('white', `${textAt(data, 'id')}: ${subjectOf(data)}`), ...blocks, end].map((block) => `${block}\n\n`);
}

/** Longer than any run of backticks in the text, so that nothing in it can end the code and be read as markup. */
const fenceFor = (text: string, least: number): string =>
  '`'.repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least));

function inlineCode(text: string): string {
  const line = terminalSafe(text).replaceAll('\n', ' ');
  const fence = fenceFor(line, 1);
  return fence.length > 1 ? `${fence} ${line} ${fence}` : fence + line + fence;
}

function codeBlock(lines: string[]): string {
  const text = terminalSafe(lines.join('\n'));
  const fence = fenceFor(text, 3);
  return `${fence}diff\n${text}\n${fence}`;
}

/** A plan, for a pull request. Any other data is indented, which makes it a block of code. */
export function markdown(data: Value, options: OutputOptions): Pieces {
  if (!isPlan(data)) return nested(data, { ...options, color: false, nestedIndent: 4 });
  const blocks = sectionsOf(data).flatMap(({ title = 'Changes', entries }) => [
    `### ${title}`,
    ...entries.flatMap(({ title, minions, lines, note }) => [
      `**${inlineCode(title)}** on ${inlineCode(minions)}`,
      codeBlock(lines),
      ...(note ? [`> ${note}`] : []),
    ]),
  ]);
  const head = [`## ${textAt(data, 'id')}`, inlineCode(subjectOf(data)), `**${summaryOf(data)}**`];
  return [...head, ...blocks, ...nextStepOf(data).map(inlineCode)].map((block) => `${block}\n\n`);
}
