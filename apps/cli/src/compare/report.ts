import { type Dict, isDict, str, type Value } from '@brine/value';
import { dumpJson } from '@brine/value/json';
import { counted, describeMinions } from '../check/findings.ts';
import type { Difference } from './differences.ts';

/** What one host answers. With `--out=json` it is printed as it is, and `--group` reads many of them. */
export interface Answer {
  verdict: 'same' | 'different' | 'failed';
  id?: string;
  /** Salt's version. */
  salt?: string;
  states?: number;
  differences: Difference[];
  /** Why there was no comparison. */
  problem?: string[];
}

const indented = (lines: string[]): string[] => lines.map((line) => `    ${line}`);
const linesOf = ({ kind, subject, detail }: Difference): string[] => [`${kind}: ${subject}`, ...indented(detail)];

export function describeAnswer({ verdict, salt, states = 0, differences, problem = [] }: Answer): string {
  if (verdict === 'failed') return ['Verdict: failed. Nothing could be compared.', ...indented(problem)].join('\n');
  const scope = salt ? ` from Salt ${salt}, in ${counted(states, 'state')}` : '';
  const count = verdict === 'same' ? 'No difference' : counted(differences.length, 'difference');
  return [...differences.flatMap(linesOf), `Verdict: ${verdict}. ${count}${scope}.`].join('\n');
}

/** A minion's result: of `cmd.run_stdout`, `cmd.run` or `cmd.run_all`. Anything else is why it has no answer. */
function answerIn(result: Value): Answer {
  const printed = isDict(result) ? result.get('stdout') || result.get('stderr') || dumpJson(result) : result;
  const text = str(printed);
  const line = text.split('\n').findLast((candidate) => candidate.startsWith('{"verdict":'));
  const failed: Answer = { verdict: 'failed', differences: [], problem: text.trim().split('\n').slice(0, 1) };
  try {
    return line ? JSON.parse(line) : failed;
  } catch (error) {
    if (error instanceof SyntaxError) return { ...failed, problem: ['Its answer was cut short.'] };
    throw error;
  }
}

export interface Groups {
  verdict: Answer['verdict'];
  same: string[];
  /** The most common first. Each has the lines of the first of its minions. */
  differences: (Difference & { minions: string[] })[];
  failures: { problem: string[]; minions: string[] }[];
}

export function groupAnswers(results: Dict): Groups {
  const same: string[] = [];
  const differences = new Map<string, Groups['differences'][number]>();
  const failures = new Map<string, Groups['failures'][number]>();
  for (const [key, result] of results) {
    const id = str(key);
    const { verdict, problem = [], differences: found } = answerIn(result);
    function join<Group extends { minions: string[] }>(
      groups: Map<string, Group>,
      about: string[],
      first: Group,
    ): void {
      const name = about.join('\n').replaceAll(id, '\0');
      const group = groups.get(name) ?? first;
      group.minions.push(id);
      groups.set(name, group);
    }
    if (verdict === 'same') same.push(id);
    if (verdict === 'failed') join(failures, problem, { problem, minions: [] });
    for (const one of found) {
      // One template gives each host other lines, and is one thing to look into.
      const about = one.kind === 'compile' ? linesOf(one) : [one.kind, one.subject];
      join(differences, about, { ...one, minions: [] });
    }
  }
  const largestFirst = <Group extends { minions: string[] }>(groups: Map<string, Group>): Group[] =>
    [...groups.values()].sort((a, b) => b.minions.length - a.minions.length);
  const verdict = differences.size > 0 ? 'different' : failures.size > 0 || results.size === 0 ? 'failed' : 'same';
  return { verdict, same, differences: largestFirst(differences), failures: largestFirst(failures) };
}

export function describeGroups({ verdict, same, differences, failures }: Groups): string {
  const heading = (minions: string[]): string => `${counted(minions.length, 'minion')}${describeMinions(minions)}`;
  const sizeOf = (groups: { minions: string[] }[]): number => new Set(groups.flatMap(({ minions }) => minions)).size;
  return [
    ...differences.map((one) => [heading(one.minions), ...linesOf(one)].join('\n')),
    ...failures.map(({ problem, minions }) => [heading(minions), 'failed:', ...indented(problem)].join('\n')),
    `Verdict: ${verdict}. ${same.length} the same, ${sizeOf(differences)} different, ${sizeOf(failures)} failed.`,
  ].join('\n\n');
}
