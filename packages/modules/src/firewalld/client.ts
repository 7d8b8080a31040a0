import { type Context, ExecutionError, PrerequisiteError } from '@brine/sdk';
import { requireProgram } from '../shared/commands/prerequisites.ts';
import type { CommandResult } from '../shared/commands/run.ts';
import { outputOf, runTool } from '../shared/commands/tool.ts';

/** Its exit codes when the daemon, or D-Bus, is not running. */
const NOT_RUNNING = [252, 36];

async function ask(context: Context, options: string[]): Promise<CommandResult> {
  const result = await runTool(context, [requireProgram('firewall-cmd'), ...options], {});
  if (NOT_RUNNING.includes(result.retcode ?? 0)) throw new PrerequisiteError('firewalld is not running');
  return result;
}

export const firewallCmd = async (context: Context, ...options: string[]): Promise<string> =>
  outputOf(context, `firewall-cmd ${options.join(' ')}`, await ask(context, options)).trim();

export const wordsOf = (text: string): string[] => text.match(/\S+/g) ?? [];

export async function query(context: Context, ...options: string[]): Promise<boolean> {
  const result = await ask(context, options);
  return result.retcode !== 1 && outputOf(context, 'firewall-cmd', result) === 'yes';
}

/** The `key: values` of `--list-all` and `--info-service`. A value on a line of its own is kept whole. */
export function readListing(text: string): Map<string, string[]> {
  const listing = new Map<string, string[]>();
  for (const [, key = '', inline = '', lines = ''] of text.matchAll(/^ {2}([^:\n]+):(.*)((?:\n\t.*)*)/gm)) {
    listing.set(key, [...wordsOf(inline), ...lines.split('\n\t').filter(Boolean)]);
  }
  return listing;
}

export type Forward = { src: string; dest: string; proto: string; dstaddr: string };

export const forwardText = ({ src, dest, proto, dstaddr }: Forward): string =>
  `port=${src}:proto=${proto}:toport=${dest}:toaddr=${dstaddr}`;

export function readForward(text: string): Forward {
  const [, src, proto = '', dest = '', dstaddr = ''] = /^port=(.*):proto=(.*):toport=(.*):toaddr=(.*)/.exec(text) ?? [];
  if (!src) throw new ExecutionError(`firewalld lists a forwarding that Brine cannot read: ${text}`);
  return { src, dest, proto, dstaddr };
}

/** firewall-cmd lists empty parts, but does not take them. */
export const withoutEmptyParts = (forward: string): string => forward.replace(/:to(port|addr)=(?=:|$)/g, '');

export function describeForward(text: string): Record<string, string> {
  const { src, dest, proto, dstaddr } = readForward(text);
  return { 'Source port': src, Protocol: proto, 'Destination port': dest, 'Destination address': dstaddr };
}
