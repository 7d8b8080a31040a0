import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import type { MasterSettings } from '@brine/config';
import { BrineError } from '@brine/value';
import type { Host } from '../roster/host.ts';
import { startSsh } from './ssh.ts';

/** Of what a host prints outside the protocol, so much is kept, from the end. */
const KEPT_CHARACTERS = 8192;
/** ssh's own, for a connection that failed. */
export const EXIT_CONNECTION = 255;

/** A host was not reached, or the agent did not start there. */
export class HostError extends BrineError {
  readonly retcode: number;

  constructor(message: string, retcode = 1) {
    super(message);
    this.retcode = retcode;
  }
}

/** ssh's words, with what to do about them. */
export function explainSsh(stderr: string): string {
  const text = stderr.replaceAll('\r', '').trim();
  if (text.endsWith('must have a tty to run sudo'))
    return `${text}. Set 'tty: True' in the roster. That needs the program script on the host.`;
  if (!text.includes('Host key verification failed') || text.includes('HAS CHANGED')) return text;
  return `${text} The host's key is not known. Check it by logging in once with ssh, or take it unchecked with -i.`;
}

/** One ssh process. Until the agent runs, the host speaks in lines that start with `marker`, and all else is noise. */
export class Connection {
  readonly marker = `brine-${randomBytes(8).toString('hex')}`;
  readonly ssh: ChildProcessWithoutNullStreams;
  /** Gives ssh's exit code. */
  readonly ended: Promise<number>;
  /** Told of each line on standard error. */
  onLine: (line: string) => void = () => {};

  #stderr = '';
  #partLine = '';
  #stdout = '';
  #failure: HostError | undefined;
  #sudoPassword: string | undefined;
  /** From then on sudo asks nothing, and its prompt can only be a quotation, as from a list of processes. */
  #agentRuns = false;

  constructor(host: Host, settings: MasterSettings, commandFor: (marker: string) => string) {
    this.#sudoPassword = host.sudo?.password;
    this.ssh = startSsh(host, settings, commandFor(this.marker));
    this.ssh.stderr.setEncoding('utf8').on('data', (text: string) => this.#readStderr(text));
    this.ended = new Promise((resolve) => {
      this.ssh.on('close', (code) => resolve(code ?? EXIT_CONNECTION));
      this.ssh.on('error', (error) => this.fail(new HostError(`ssh cannot be started: ${error.message}`)));
    });
  }

  /** The words of the host's next line. Nothing follows it until the host is answered. */
  async next(): Promise<string[]> {
    const { stdout } = this.ssh;
    const line = new RegExp(`${this.marker} (.*)\n`);
    for (let hasEnded = false; ; ) {
      this.#stdout = this.#stdout.slice(-KEPT_CHARACTERS) + (stdout.read()?.toString() ?? '');
      const found = line.exec(this.#stdout);
      if (found) {
        this.#stdout = this.#stdout.slice(found.index + found[0].length);
        if (found[1] === 'ready') this.#agentRuns = true;
        return (found[1] ?? '').split(' ');
      }
      if (hasEnded) throw await this.failure();
      const readable = new Promise<boolean>((resolve) => stdout.once('readable', () => resolve(false)));
      hasEnded = await Promise.race([
        stdout.readableEnded ? this.ended.then(() => true) : readable,
        this.ended.then(() => true),
      ]);
    }
  }

  /** Has the host's shell run a line, which reads `file` from its input, and gives what the line reports. */
  async step(line: string, file?: string): Promise<string[]> {
    this.#stderr = '';
    this.ssh.stdin.write(`${line}\n`);
    // If the host stops reading, `next` says why.
    if (file)
      await Promise.race([
        pipeline(createReadStream(file), this.ssh.stdin, { end: false }).catch(() => this.close()),
        this.ended,
      ]);
    return this.next();
  }

  get stderr(): string {
    return explainSsh(this.#stderr + this.#partLine);
  }

  /** Why the connection has ended. */
  async failure(): Promise<HostError> {
    const code = await this.ended;
    const noise = this.#stdout.trim();
    return this.#failure ?? new HostError(this.stderr || noise || `ssh ended with the code ${code}`, code || 1);
  }

  fail(failure: HostError): void {
    this.#failure ??= failure;
    this.close();
  }

  close(): void {
    this.ssh.kill();
    // A master that `ControlPersist` leaves behind may hold these open.
    for (const stream of [this.ssh.stdin, this.ssh.stdout, this.ssh.stderr]) stream.destroy();
  }

  #readStderr(text: string): void {
    const prompt = `${this.marker}-sudo`;
    const unread = this.#partLine + text;
    const [before = '', ...after] = this.#agentRuns ? [unread] : unread.split(prompt);
    if (after.length > 0) this.#answerSudo();
    const lines = [before, ...after].join('').split('\n');
    this.#partLine = (lines.pop() ?? '').slice(-KEPT_CHARACTERS);
    for (const line of lines) this.onLine(line);
    this.#stderr = [this.#stderr, ...lines.map((line) => `${line}\n`)].join('').slice(-KEPT_CHARACTERS);
  }

  /** Only once, since further tries could lock the account. */
  #answerSudo(): void {
    if (this.#sudoPassword === undefined) this.fail(new HostError('sudo did not accept the password'));
    else this.ssh.stdin.write(`${this.#sudoPassword}\n`);
    this.#sudoPassword = undefined;
  }
}
