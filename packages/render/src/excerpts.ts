import type { Secrets } from '@brine/runtime';
import { excerpt, type SourcePosition } from '@brine/value';

/**
 * A file that fails to render has not yet told us its secrets, so values are also masked by their key. It masks before
 * it cuts long lines short, since half a secret would no longer be recognised.
 */
export function maskedExcerpt(text: string, { line, column }: SourcePosition, secrets: Secrets): string {
  const rows = secrets.maskConfig(text).split('\n', line);
  return excerpt(rows.join('\n'), { line, column: Math.min(column, (rows.at(-1)?.length ?? 0) + 1) });
}

/** For an excerpt that was cut elsewhere, and has line numbers in front. */
export function maskFrame(frame: string, secrets: Secrets): string {
  return frame.replace(/^([ >\d]*\| ?|)(.+)/gm, (_, gutter: string, line: string) => gutter + secrets.maskConfig(line));
}
