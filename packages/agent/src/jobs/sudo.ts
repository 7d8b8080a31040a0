import type { Call } from '@brine/protocol';
import { type ProcessOptions, runProcess } from '@brine/runtime';
import { ExecutionError, traitsOf } from '@brine/sdk';
import { pack, unpack } from '@brine/value/codec';
import type { PackedResult } from './upload.ts';

export interface Delegation {
  jid: string;
  calls: Call[];
}

export const needsSudo = (calls: readonly Call[]): boolean => !calls.every(({ fun }) => traitsOf(fun).controlsDaemon);

/** `sudo_user`: runs the job in `salt-call` as that user. The job goes in on standard input, where `ps` cannot see it. */
export async function runThroughSudo(
  user: string,
  configDir: string,
  delegation: Delegation,
  options: Pick<ProcessOptions, 'signal' | 'onGroup'>,
): Promise<PackedResult> {
  const argv = ['sudo', '-n', '-u', user, '--', 'salt-call', '-c', configDir, '--delegated'];
  const { code, stdout, stderr } = await runProcess(argv, { ...options, stdin: pack(delegation) });
  if (code === 0) return unpack(stdout) as PackedResult;
  throw new ExecutionError(`'${argv.join(' ')}' exited with ${code}: ${stderr.toString().trim()}`);
}
