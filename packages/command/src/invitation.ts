import { hostname } from 'node:os';
import type { MasterSettings } from '@brine/config';
import { fingerprint } from '@brine/crypto';
import { formatAddress } from '@brine/protocol';

/** The line that joins a minion with `token`, and the options that it sets. */
export function invitation(
  { interface: bound, ret_port }: MasterSettings,
  masterKey: Uint8Array,
  token: string,
  address: string | undefined,
): { line: string; options: Record<string, string> } {
  const host = address ?? (bound === '0.0.0.0' || bound === '::' ? hostname() : bound);
  const master = formatAddress(host, ret_port);
  const finger = fingerprint(masterKey).replaceAll(':', '');
  const line = `brine join '${master.replaceAll("'", '')}' ${finger} ${token}`;
  return { line, options: { master, master_finger: finger, invite: token } };
}
