import { type Context, ExecutionError } from '@brine/sdk';

const NOTHING_FOUND = 2;

/** The tags (UUID, LABEL, TYPE ...) of the block devices that `words` select. */
export async function readTags(context: Context, words: string[] = []): Promise<Map<string, Map<string, string>>> {
  const { code, stdout, stderr } = await context.exec(['blkid', ...words]);
  if (code !== 0 && code !== NOTHING_FOUND)
    throw new ExecutionError(`blkid exited with ${code}: ${stderr.toString().trim()}`);
  const tagsIn = (text: string): [string, string][] =>
    Array.from(text.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g), ([, key = '', value = '']) => [
      key,
      value.replace(/\\(.)/g, '$1'),
    ]);
  const lines = stdout.toString().matchAll(/^(.+?): (.*)$/gm);
  return new Map(Array.from(lines, ([, device = '', tags = '']) => [device, new Map(tagsIn(tags))]));
}
