import { once } from 'node:events';
import type { MasterSettings } from '@brine/config';
import { dict } from '@brine/value';
import { EXIT_CONNECTION, explainSsh } from './connection/connection.ts';
import { STEPS } from './connection/script.ts';
import { startSsh } from './connection/ssh.ts';
import type { HostResult } from './host-job.ts';
import type { Host } from './roster/host.ts';

const MAX_OUTPUT_BYTES = 64 * 2 ** 20;

interface RawParts {
  settings: MasterSettings;
  signal: AbortSignal;
  deployedKey: string | undefined;
}

/** Gives a line to the login shell, which is all that the host needs to have. As in Salt, sudo is not used. */
export async function runRaw(
  host: Host,
  line: string,
  { settings, signal, deployedKey }: RawParts,
): Promise<HostResult> {
  const command = deployedKey ? `say() { :; }; ${STEPS.addKey(deployedKey)}; ${line}` : line;
  const ssh = startSsh(host, settings, command, host.tty);
  const stop = (): void => void ssh.kill();
  const output = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
  let room = MAX_OUTPUT_BYTES;
  for (const name of ['stdout', 'stderr'] as const) {
    ssh[name].on('data', (piece: Buffer) => {
      room -= piece.length;
      if (room < 0) stop();
      else output[name].push(piece);
    });
  }
  ssh.stdin.end();
  signal.addEventListener('abort', stop);
  const [code] = await once(ssh, 'close').finally(() => signal.removeEventListener('abort', stop));
  const retcode: number = code ?? EXIT_CONNECTION;
  const stdout = Buffer.concat(output.stdout).toString();
  const stderr = Buffer.concat(output.stderr).toString();
  if (room < 0)
    return { value: `ERROR: It was stopped for printing over ${MAX_OUTPUT_BYTES / 2 ** 20} MiB`, retcode: 1 };
  if (retcode === EXIT_CONNECTION && !stdout && stderr) return { value: explainSsh(stderr), retcode };
  return { value: dict({ retcode, stderr, stdout }), retcode };
}
