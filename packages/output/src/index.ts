import type { Pieces, Value } from '@brine/value';
import type { OutputOptions, Outputter } from './options.ts';
import { trimmed } from './text.ts';

export { type OutputOptions, outputOptions } from './options.ts';
export { terminalSafe } from './style.ts';
export { gathered } from './text.ts';

const LOADERS = {
  drift: async () => (await import('./grouped.ts')).drift,
  grouped: async () => (await import('./grouped.ts')).grouped,
  highstate: async () => (await import('./highstate/highstate.ts')).highstate,
  json: async () => (await import('./json.ts')).json,
  key: async () => (await import('./key.ts')).key,
  markdown: async () => (await import('./plan.ts')).markdown,
  nested: async () => (await import('./nested.ts')).nested,
  newline_values_only: async () => (await import('./lines.ts')).newlineValuesOnly,
  no_return: async () => (await import('./lines.ts')).noReturn,
  plan: async () => (await import('./plan.ts')).plan,
  pprint: async () => (await import('./lines.ts')).pprint,
  profile: async () => (await import('./profile.ts')).profile,
  quiet: async () => () => [],
  raw: async () => (await import('./lines.ts')).raw,
  table: async () => (await import('./table.ts')).table,
  text: async () => (await import('./lines.ts')).txt,
  txt: async () => (await import('./lines.ts')).txt,
  yaml: async () => (await import('./yaml.ts')).yaml,
} satisfies Record<string, () => Promise<Outputter>>;

export const OUTPUTTERS: readonly string[] = Object.keys(LOADERS);

/**
 * The text of `{minion: result}`, or of a runner's bare result, in pieces and with a final line break. Salt prints
 * nothing at all for an empty text. An unknown name, which a minion may suggest, gives nested output.
 */
export async function formatOutput(name: string, data: Value, options: OutputOptions = {}): Promise<Pieces> {
  const outputter: Outputter = await LOADERS[OUTPUTTERS.includes(name) ? (name as keyof typeof LOADERS) : 'nested']();
  return trimmed(outputter(data, options), '\n');
}
