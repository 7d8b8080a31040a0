// A secret that has left the pillar is still in the file that it was written to, and the next diff of that file would
// show it. So a digest of each line that was written with a secret is kept, sealed under the minion's storage key.
import { appendFileSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { KeyFolder, type Vault } from '@brine/crypto';
import { hashBytes, joinSpans, makeFoldersAbove, type SecretsOfLine, unlessMissingSync } from '@brine/runtime';
import { type Context, defineMemo } from '@brine/sdk';
import { messageOf } from '@brine/value';
import { dataFolder } from '../os/data-folder.ts';

/** The name holds the format's version. Each row is the base64 of a sealed JSON list of entries. */
const NAME = 'secret-lines-1';
/** Past this, the older half of the rows is dropped. */
const MAX_BYTES = 2 ** 20;
/** A larger file gets no diff. */
export const MAX_DIFF_BYTES = 8 * 1024 * 1024;

/** A line's digest, and where its secrets start and end. */
type Entry = [digest: string, stretch: [start: number, end: number]];

const digestOf = (line: string): string => hashBytes(line.trimEnd()).slice(0, 16);
const vaultOf = defineMemo(({ options }): Promise<Vault> => new KeyFolder(options.pki_dir).vault());

function rowsOf(context: Context): string[] {
  return unlessMissingSync(() => readFileSync(dataFolder(context, NAME), 'latin1'))?.split('\n') ?? [];
}

/** A row that was cut off, or sealed under a key that is gone, costs only itself. */
function open(vault: Vault, row: string): Entry[] {
  try {
    return JSON.parse(Buffer.from(vault.open(NAME, Buffer.from(row, 'base64'))).toString());
  } catch {
    return [];
  }
}

const noted = defineMemo(async (context): Promise<Map<string, Entry[1]>> => {
  try {
    const rows = rowsOf(context);
    const vault = rows.length > 0 ? await vaultOf.get(context) : undefined;
    return new Map(vault ? rows.flatMap((row) => open(vault, row)) : []);
  } catch (error) {
    context.log.warning(`Cannot read the record of which lines hold secrets: ${messageOf(error)}`);
    return new Map();
  }
});

async function keep(context: Context, entries: Entry[]): Promise<void> {
  const path = dataFolder(context, NAME);
  const sealed = (await vaultOf.get(context)).seal(NAME, Buffer.from(JSON.stringify(entries)));
  makeFoldersAbove(path);
  appendFileSync(path, `\n${Buffer.from(sealed).toString('base64')}`, { mode: 0o600 });
  if (statSync(path).size <= MAX_BYTES) return;
  const rows = rowsOf(context);
  writeFileSync(path, rows.slice(rows.length >> 1).join('\n'));
}

/** Never fails: a write must not depend on it. */
export async function noteSecretLines(context: Context, content: unknown): Promise<void> {
  const isText = typeof content === 'string' || content instanceof Uint8Array;
  if (!isText || context.secrets.size === 0 || content.length > MAX_DIFF_BYTES) return;
  const text = Buffer.from(content).toString();
  if (text.includes('\0') || context.secrets.findKnown(text).length === 0) return;
  const known = await noted.get(context);
  const entries = text.split('\n').flatMap((line): Entry[] => {
    const spans = joinSpans(context.secrets.findKnown(line));
    const digest = spans.length > 0 ? digestOf(line) : undefined;
    return digest && !known.has(digest) ? [[digest, [spans[0]?.start ?? 0, spans.at(-1)?.end ?? 0]]] : [];
  });
  for (const entry of entries) known.set(...entry);
  if (entries.length === 0) return;
  await keep(context, entries).catch((error) => {
    context.log.warning(`Cannot record which lines hold secrets: ${messageOf(error)}`);
  });
}

/** For a diff: where a line that this minion once wrote has its secrets. */
export async function formerSecrets(context: Context): Promise<SecretsOfLine> {
  const known = await noted.get(context);
  return (line) => {
    const stretch = known.size > 0 ? known.get(digestOf(line)) : undefined;
    return stretch ? [{ start: stretch[0], end: stretch[1] }] : [];
  };
}
