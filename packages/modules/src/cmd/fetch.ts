import { readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import { quoteWord } from '@brine/runtime';
import type { Context } from '@brine/sdk';
import type { Dict } from '@brine/value';
import type { CommandResult, RunSettings } from '../shared/commands/run.ts';
import { fetchSource, locate, sourceName } from '../shared/sources/sources.ts';
import { runFromFile } from './script.ts';

export interface Script {
  source: string;
  /** Text is read by the shell. A list is passed as it is. */
  args?: string | string[] | undefined;
  /** For the script's template. */
  variables?: Dict | undefined;
}

/** A script saved on Windows could not even start, so nothing that works is changed by this. */
function withUnixLines(content: Buffer): Buffer {
  const text = content.toString('latin1').replace(/^\xef\xbb\xbf/, '');
  return Buffer.from(
    /^[^\n\0]*\r\n/.test(text) && !text.includes('\0') ? text.replaceAll('\r\n', '\n') : text,
    'latin1',
  );
}

/** Fetches a script, renders it if `template` is set, and runs it. */
export async function runScript(context: Context, script: Script, settings: RunSettings): Promise<CommandResult> {
  const { source, args = [], variables } = script;
  const { saltenv, template: engine } = settings;
  let content: Buffer = await readFile(await fetchSource(context, source, { saltenv, skipVerify: true }));
  if (engine) {
    const { renderTemplate } = await import('@brine/render');
    const location = locate(context, source, saltenv);
    const origin = location.kind === 'salt' ? { path: location.path, saltenv: location.environment } : { saltenv };
    const request = { text: new TextDecoder().decode(content), ...origin, engine, variables };
    content = Buffer.from(await renderTemplate(context, request));
  }
  const rest = typeof args === 'string' ? [args] : args.map((word) => quoteWord(word));
  const program = {
    content: withUnixLines(content),
    extension: extname(sourceName(source)),
    command: (path: string) => [quoteWord(path), ...rest].join(' '),
  };
  return runFromFile(context, program, settings);
}
