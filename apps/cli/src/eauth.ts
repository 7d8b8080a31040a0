import { Writable } from 'node:stream';
import { type Given, UsageError } from '@brine/command';
import type { Credentials } from '@brine/protocol/admin';

export const EAUTH_FLAGS = {
  eauth: { names: '-a --auth --eauth --external-auth NAME', doc: 'Log in through pam or file of external_auth.' },
  username: { names: '--username NAME', doc: 'The user to log in as. Without it, you are asked.' },
  password: {
    names: '--password TEXT',
    doc: 'The password, which other users can then see. Without it, you are asked.',
  },
} as const;

/** Reads a line for each question. A terminal does not show the password. */
async function ask(questions: readonly ('username' | 'password')[]): Promise<Record<string, string>> {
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

export async function readCredentials(given: Given<typeof EAUTH_FLAGS>): Promise<Credentials | undefined> {
  const { eauth, username, password } = given;
  if (eauth === undefined) {
    if (username !== undefined || password !== undefined)
      throw new UsageError('--username and --password need --eauth');
    return undefined;
  }
  const missing = (['username', 'password'] as const).filter((name) => given[name] === undefined);
  const typed = missing.length > 0 ? await ask(missing) : {};
  return { eauth, username: username ?? typed.username ?? '', password: password ?? typed.password ?? '' };
}
