import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { programOf } from '@brine/command/programs';

/** For a command whose work is done by a program of another app. */
export async function handOver(app: string, name: string, words: string[]): Promise<number> {
  const [node, program] = programOf(app, name);
  const child = spawn(node, [program, ...words], { stdio: 'inherit' });
  // The terminal sends it to the child too, which then shows what was done.
  process.on('SIGINT', () => {});
  process.on('SIGTERM', () => child.kill());
  const [code] = await once(child, 'exit');
  return code ?? 1;
}
