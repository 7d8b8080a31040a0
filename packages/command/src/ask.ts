import { Writable } from 'node:stream';
import { UsageError } from './flags.ts';

/** Reads a line for each question. A terminal does not show the password. */
export async function ask(questions: readonly ('username' | 'password')[]): Promise<Record<string, string>> {
  const { createInterface } = await import('node:readline');
  let isShown = true;
  const output = new Writable({
    write(text, _, done) {
      if (isShown) process.stderr.write(text);
      done();
    },
  });
  const reader = createInterface({ input: process.stdin, output, terminal: process.stdin.isTTY === true });
  reader.on('SIGINT', () => reader.close());
  const lines = reader[Symbol.asyncIterator]();
  const answers: Record<string, string> = {};
  try {
    for (const question of questions) {
      isShown = question !== 'password';
      process.stderr.write(`${question}: `);
      const { value, done } = await lines.next();
      if (!isShown || !process.stdin.isTTY) process.stderr.write('\n');
      if (done) throw new UsageError(`No ${question} was given`);
      answers[question] = value;
    }
  } finally {
    reader.close();
  }
  return answers;
}
