import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { sshProgram } from '@brine/command/ssh';

/** The work is done by a program of salt-ssh's app. */
export async function enrol(words: string[]): Promise<number> {
  const [node, program] = sshProgram('enrol');
  const child = spawn(node, [program, ...words], { stdio: 'inherit' });
  // The terminal sends it to the child too, which then shows what was done.
  process.on('SIGINT', () => {});
  process.on('SIGTERM', () => child.kill());
  const [code] = await once(child, 'exit');
  return code ?? 1;
}
