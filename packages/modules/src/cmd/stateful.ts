import { ExecutionError, type Outcome } from '@brine/sdk';
import { splitWords } from '@brine/sdk/words';
import { Dict, dict, isDict, ParseError, str } from '@brine/value';
import { parseJson } from '@brine/value/json';
import type { CommandResult } from '../shared/commands/run.ts';

interface Report {
  fields: Dict;
  /** What the command printed before its report. */
  before: string;
}

function jsonReport(stdout: string): Report | undefined {
  try {
    const fields = parseJson(stdout);
    return isDict(fields) ? { fields, before: '' } : undefined;
  } catch (error) {
    if (error instanceof ParseError) return undefined;
    throw error;
  }
}

function lineReport(stdout: string): Report | undefined {
  const lineStart = stdout.lastIndexOf('\n') + 1;
  let words: string[];
  try {
    words = splitWords(stdout.slice(lineStart));
  } catch (error) {
    if (error instanceof ExecutionError) return undefined;
    throw error;
  }
  if (!words.every((word) => word.includes('='))) return undefined;
  const pairs = words.map((word) => [word.slice(0, word.indexOf('=')), word.slice(word.indexOf('=') + 1)] as const);
  return { fields: new Dict(pairs), before: stdout.slice(0, Math.max(0, lineStart - 1)) };
}

/** The outcome of a `stateful` command, which reports it as a JSON object or as a last line of `name=value` pairs. */
export function statefulOutcome(ran: CommandResult): Outcome {
  const result = !ran.retcode;
  if (!ran.stdout) return { result, comment: ran.stderr };
  const report = jsonReport(ran.stdout) ?? lineReport(ran.stdout);
  const changed = str(report?.fields.get('changed') ?? 'no').toLowerCase();
  if (!report || !/^(true|yes|1|false|no|0)$/.test(changed)) {
    const wanted = report ? "'changed' must be yes or no." : 'Stdout must be JSON or a line of name=value pairs.';
    return { result: false, comment: `Failed parsing script output! ${wanted}`, changes: ran };
  }
  const { fields, before } = report;
  const comment = str(fields.get('comment') ?? '');
  fields.delete('comment');
  if (/^(false|no|0)$/.test(changed)) return { result, comment };
  for (const [key, value] of dict(ran)) if (!fields.has(key)) fields.set(key, value);
  return { result, comment, changes: fields.set('stdout', before) };
}
