import { type ChildProcess, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Duplex } from 'node:stream';
import { saltSideScript } from '@brine/extensions';
import { Turns } from '@brine/runtime';
import { BrineError, type Plain, str, toValue, type Value } from '@brine/value';
import { dumpMsgpack } from '@brine/value/msgpack';
import { parseSaltMsgpack } from '@brine/value/salt-msgpack';

const PACKAGED_PYTHON = '/opt/saltstack/salt/bin/python3';
const MAX_SAID = 2000;

/** The Python of a `salt-call` is below it in Salt's packages, beside it in a virtualenv, and else on its first line. */
function pythonsOf(saltCall: string): string[] {
  const script = realpathSync(saltCall);
  const named = /^#!(?:\S*\/env )?(\S*python\S*)/.exec(readFileSync(script, 'latin1'))?.[1] ?? [];
  return [named, ...['bin/python3', 'python3', 'python'].map((path) => join(dirname(script), path))].flat();
}

export function findSaltPython(): string {
  const saltCalls = (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, 'salt-call'));
  const probe = 'import importlib.util as u, sys; sys.exit(not u.find_spec("salt.minion"))';
  const found = [...saltCalls.filter((path) => existsSync(path)).flatMap(pythonsOf), PACKAGED_PYTHON].find(
    // A folder named salt in the working folder, as in /srv, is not Salt.
    (python) =>
      spawnSync(python, ['-B', '-c', probe], { cwd: dirname(saltSideScript()), stdio: 'ignore' }).status === 0,
  );
  if (!found) throw new BrineError('Salt was not found on this host. Name its Python with --salt-python.');
  return found;
}

/** Salt, in a process that answers one request after another. */
export class SaltProcess {
  readonly #child: ChildProcess;
  readonly #channel: Duplex;
  readonly #answers: AsyncIterator<string>;
  readonly #ended: Promise<unknown>;
  readonly #turns = new Turns();
  #said = '';

  constructor(python: string, temporaryFolder: string) {
    this.#child = spawn(python, ['-B', saltSideScript()], {
      stdio: ['ignore', 'ignore', 'pipe', 'pipe'],
      env: { ...process.env, TMPDIR: temporaryFolder },
    });
    this.#ended = once(this.#child, 'exit').catch((error: Error) => this.#hear(error.message));
    this.#child.stderr?.on('data', (data) => this.#hear(String(data)));
    this.#channel = this.#child.stdio[3] as Duplex;
    this.#answers = createInterface({ input: this.#channel })[Symbol.asyncIterator]();
    process.once('exit', () => this.#child.kill('SIGKILL'));
  }

  /** `method` is one of `SaltSide` in salt_side.py. */
  ask(method: string, ...args: Plain[]): Promise<Value> {
    return this.#turns.take('', async () => {
      this.#channel.write(`${Buffer.from(dumpMsgpack(toValue([method, args]))).toString('base64')}\n`);
      const gone = (): { value?: string } => ({});
      const { value: line } = await Promise.race([this.#answers.next().catch(gone), this.#ended.then(gone)]);
      if (!line) {
        await this.#ended;
        throw new BrineError(`Salt's Python ended: ${this.#said.trim().split('\n').at(-1)}`);
      }
      const [succeeded, answer = null] = parseSaltMsgpack(Buffer.from(line, 'base64')) as Value[];
      if (!succeeded) throw new BrineError(`Salt failed with ${str(answer)}`);
      return answer;
    });
  }

  async close(): Promise<void> {
    this.#child.kill('SIGKILL');
    await this.#ended;
  }

  #hear(text: string): void {
    this.#said = (this.#said + text).slice(-MAX_SAID);
  }
}
