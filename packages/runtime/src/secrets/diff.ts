import { Secrets } from './secrets.ts';
import { joinSpans, maskSpans, type Span } from './spans.ts';

/** A longer lead is no setting's name, and would make the pairing of lines quadratic. */
const MAX_LEAD_LENGTH = 200;

export type SecretsOfLine = (line: string) => Span[];

/** For a content that is a secret as a whole. */
export const wholeLine: SecretsOfLine = (line) => [{ start: 0, end: line.length }];

interface Line {
  /** `+`, `-`, a space, a backslash for a note, or nothing for a heading. */
  sign: string;
  text: string;
  secrets: Span[];
}

/** What stands around the secrets of an added line, and so around those of the line that it replaces. */
interface Frame {
  lead: string;
  tail: string;
}

const HEADING = /^(--- |\+\+\+ |@@ )/;
/** How a setting begins: `name = `, `name `, `<name>`, `$conf['name'] = ` or `define('name', `. */
const NAME =
  /^\W*\w[\w.-]*(?:\( ?["'][\w.-]+["'], ?|(?:\[[\w"'$.-]+\]){0,9}["']?(?:[ \t]*(?:=>|[:=>])[ \t]*|[ \t]+))(?=\S)/;
/** A member of a JSON object with a single value. */
const MEMBER = /"([\w.-]{1,60})": ?(?:"((?:[^"\\]|\\.){0,4096})"|([\w.+-]+))/dg;

function readLines(diff: string, secrets: Secrets, more: SecretsOfLine | undefined): Line[] {
  let inHunk = false;
  return diff.split('\n').map((row) => {
    if (row.startsWith('\\ ')) return { sign: '\\', text: row.slice(1), secrets: [] };
    const isHeading = row.startsWith('@@ ') || (!inHunk && HEADING.test(row));
    inHunk ||= row.startsWith('@@ ');
    const sign = isHeading ? '' : (/^[+ -]/.exec(row)?.[0] ?? '');
    const text = row.slice(sign.length);
    const found = [...secrets.findInConfig(text), ...((!isHeading && more?.(text)) || [])];
    const spans = joinSpans(found);
    // Python joins the added line to a removed one that has no end, so the old value may stand before it.
    const joinedAt = sign === '-' ? text.slice(0, spans[0]?.start ?? 0).lastIndexOf('+') : -1;
    if (joinedAt > 0) spans.unshift({ start: Math.min(NAME.exec(text)?.[0].length ?? 0, joinedAt), end: joinedAt });
    return { sign, text, secrets: spans };
  });
}

function frameOf({ text, secrets }: Line): Frame {
  return { lead: text.slice(0, secrets[0]?.start), tail: text.slice(secrets.at(-1)?.end) };
}

function between(text: string, start: number, { tail }: Frame): Span {
  const fits = text.endsWith(tail) && text.length - tail.length > start;
  return { start, end: fits ? text.length - tail.length : text.length };
}

/** A line that begins with a secret has no name. */
function nameOf({ sign, text, secrets }: Line): string {
  const name = NAME.exec(text)?.[0] ?? '';
  const isSecret = sign === '+' && (secrets[0]?.start ?? name.length) < name.length;
  return isSecret ? '' : name.replace(/\s/g, '');
}

function membersOf({ text }: Line): (Span & { name: string })[] {
  return Array.from(text.matchAll(MEMBER), ({ 1: name = '', indices }) => {
    const [start, end] = indices?.[2] ?? indices?.[3] ?? [0, 0];
    return { name, start, end };
  });
}

/** For JSON with several members on a line, the names of those that hold its secrets, if they hold them all. */
function secretMembersOf(line: Line): string[] {
  const members = membersOf(line);
  const names: string[] = [];
  let at = 0;
  for (const { start, end } of line.secrets) {
    while ((members[at]?.end ?? end) < end) at++;
    const member = members[at];
    if (!member || member.start > start) return [];
    names.push(member.name);
  }
  return members.length > 1 ? names : [];
}

/** Marks the old values of the JSON members that now hold secrets. Gives the added lines that this does not explain. */
function markByMember(added: readonly Line[], removed: readonly Line[]): Line[] {
  const names = added.map(secretMembersOf);
  const wanted = new Set(names.flat());
  const found = new Set<string>();
  for (const line of wanted.size > 0 ? removed : []) {
    for (const member of membersOf(line).filter(({ name }) => wanted.has(name))) {
      line.secrets.push(member);
      found.add(member.name);
    }
  }
  return added.filter((_, at) => !names[at]?.length || names[at].some((name) => !found.has(name)));
}

/** Each run of removed and added lines. */
function changesOf(lines: readonly Line[]): Line[][] {
  const changes: Line[][] = [[]];
  for (const line of lines) {
    if (line.sign === '+' || line.sign === '-') changes.at(-1)?.push(line);
    else if (line.sign !== '\\' && changes.at(-1)?.length) changes.push([]);
  }
  return changes;
}

/** Marks the old value on each removed line that begins as an added line with a secret does. Gives those beginnings. */
function markByLead(added: readonly Line[], removed: readonly Line[]): Set<string> {
  const frames = new Map(added.map(frameOf).map((frame) => [frame.lead, frame]));
  const lengths = new Set(
    [...frames.keys()].filter((lead) => /\w/.test(lead) && lead.length <= MAX_LEAD_LENGTH).map((lead) => lead.length),
  );
  const paired = new Set<string>();
  for (const line of removed) {
    for (const length of lengths) {
      const frame = frames.get(line.text.slice(0, length));
      if (!frame) continue;
      line.secrets.push(between(line.text, frame.lead.length, frame));
      paired.add(frame.lead);
    }
  }
  return paired;
}

/** Any removed line may be the one that a secret replaces, unless its setting is still there with an open value. */
function markUnexplained(change: readonly Line[]): void {
  const open = new Set(change.filter(({ sign, secrets }) => sign === '+' && secrets.length === 0).map(nameOf));
  const secret = new Set(change.filter(({ sign, secrets }) => sign === '+' && secrets.length > 0).map(nameOf));
  for (const line of change) {
    const name = nameOf(line);
    if (line.sign !== '-' || (name && open.has(name) && !secret.has(name))) continue;
    // Where a bare secret comes in, the first word of the old line may be part of the old one.
    const start = secret.has('') && !secret.has(name) ? 0 : (NAME.exec(line.text)?.[0].length ?? 0);
    line.secrets.push({ start, end: line.text.length });
  }
}

/**
 * A diff without its secrets, and without the old values that they replace, which nobody knows to be secret any more.
 * `more` knows of further secrets.
 */
export function maskDiff(diff: string, secrets: Secrets, more?: SecretsOfLine): string {
  const lines = readLines(diff, secrets, more);
  const bringsSecret = ({ sign, secrets }: Line): boolean => sign === '+' && secrets.length > 0;
  const removed = lines.filter(({ sign }) => sign === '-');
  const unexplained = new Set(markByMember(lines.filter(bringsSecret), removed));
  const paired = markByLead([...unexplained], removed);
  const old = new Secrets(removed.flatMap(({ text, secrets }) => secrets.map((at) => text.slice(at.start, at.end))));
  for (const change of changesOf(lines)) {
    if (change.some((line) => unexplained.has(line) && !paired.has(frameOf(line).lead))) markUnexplained(change);
  }
  return lines.map(({ sign, text, secrets }) => sign + maskSpans(text, [...secrets, ...old.find(text)])).join('\n');
}
