import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { makePrivateFolder, unlessMissing, writeDurably } from '@brine/runtime';
import { type Args, param } from '@brine/sdk';
import { type Dict, messageOf } from '@brine/value';
import ssh2, { type ClientCallback, type ClientChannel } from 'ssh2';
import { DeviceError, type DriverEnvironment } from './driver.ts';
import { hostParam, readSettings } from './settings.ts';

const KEEPALIVE_MS = 15_000;
const MAX_REPLY_BYTES = 64 * 2 ** 20;

const SETTINGS = {
  host: hostParam,
  port: param.int('Its SSH port.').optional(),
  username: param.text('The account.').alias('user'),
  password: param.text('Its password.').alias('passwd', 'pass').optional(),
  key_file: param.text("A private key on the proxy's machine.").alias('ssh_private_key_file').optional(),
  private_key: param.text('A private key itself.').optional(),
  passphrase: param.text("The key's passphrase. Default: the password.").optional(),
  host_key: param.text("The host key's SHA256 fingerprint. Default: that of the first key met.").optional(),
  legacy_algorithms: param.flag('Also offer SHA-1 key exchanges and CBC ciphers.').default(false),
};

const LEGACY_ALGORITHMS = {
  kex: { append: ['diffie-hellman-group14-sha1', 'diffie-hellman-group-exchange-sha1'] },
  cipher: { append: ['aes256-cbc', 'aes128-cbc'] },
} as ssh2.Algorithms;

async function checkHostKey(key: Buffer, where: string, declared: string | undefined, folder: string): Promise<void> {
  const presented = `SHA256:${createHash('sha256').update(key).digest('base64').replace(/=+$/, '')}`;
  if (declared !== undefined) {
    if (declared.trim() === presented) return;
    throw new DeviceError(`its host key is ${presented}, and proxy:host_key is ${declared}`);
  }
  const path = join(folder, 'device_host_keys');
  const known = (await unlessMissing(readFile(path, 'utf8'))) ?? '';
  const rows = known.split('\n').map((line) => line.trim().split(/\s+/));
  const pinned = rows.find(([address]) => address === where)?.[1];
  if (pinned === presented) return;
  if (pinned) {
    throw new DeviceError(
      `its host key (${presented}) is not the one it had at first (${pinned}). If it was replaced on purpose, delete ${path}`,
    );
  }
  makePrivateFolder(folder);
  await writeDurably(path, `${known.trim()}\n${where} ${presented}\n`.trimStart());
}

/** Takes what has arrived, and gives the whole of a reply once it is there. */
export type Reader<T> = (arrived: Buffer) => T | undefined;

interface Subsystem {
  name: string;
  /** Starts the same service on a device that does not offer the subsystem. */
  command?: string | undefined;
}

/** An SSH connection with one channel. An exchange that times out ends it, since a late reply would answer the next. */
export class SshLink {
  readonly closed: Promise<string>;
  readonly #client = new ssh2.Client();
  readonly #where: string;
  readonly #timeoutMs: number;
  #resolveClosed: (reason: string) => void = () => {};
  #reason: string | undefined;
  #channel: ClientChannel | undefined;
  #unread: Buffer[] = [];
  #unreadBytes = 0;
  #wake: (() => void) | undefined;

  private constructor(where: string, timeoutMs: number) {
    this.#where = where;
    this.#timeoutMs = timeoutMs;
    this.closed = new Promise((resolve) => {
      this.#resolveClosed = resolve;
    });
  }

  /** With a `subsystem` the channel is that; without, a terminal. */
  static async open(
    settings: Dict,
    environment: DriverEnvironment,
    usualPort: number,
    subsystem?: Subsystem,
  ): Promise<SshLink> {
    const read = readSettings(SETTINGS, settings);
    const port = read.port ?? usualPort;
    const link = new SshLink(`${read.host}:${port}`, environment.timeoutMs);
    link.#connect({ ...read, port }, environment.keyFolder, subsystem).catch((error) => link.close(messageOf(error)));
    await link.#until(
      () => link.#channel,
      () => 'no SSH session',
    );
    return link;
  }

  write(data: string | Buffer): void {
    if (this.#reason === undefined) this.#channel?.write(data);
  }

  /** Forgets what arrived unasked, such as log messages on a terminal. */
  drain(): void {
    this.#unread = [];
    this.#unreadBytes = 0;
  }

  /** `missing` names what did not come, for the error. */
  async read<T>(reader: Reader<T>, missing: () => string): Promise<T> {
    const reply = await this.#until(() => reader(Buffer.concat(this.#unread.splice(0))), missing);
    this.#unreadBytes = 0;
    return reply;
  }

  close(cause = 'the proxy closed the session'): void {
    if (this.#reason !== undefined) return;
    this.#reason = `SSH to ${this.#where}: ${cause}`;
    this.#resolveClosed(this.#reason);
    this.#client.destroy();
    this.#wake?.();
  }

  async #until<T>(look: () => T | undefined, missing: () => string): Promise<T> {
    const timer = setTimeout(() => this.close(`${missing()} in ${this.#timeoutMs / 1000} s`), this.#timeoutMs);
    try {
      for (;;) {
        const found = look();
        if (found !== undefined) return found;
        if (this.#reason !== undefined) break;
        await new Promise<void>((resolve) => {
          this.#wake = resolve;
        });
      }
    } catch (error) {
      this.close(messageOf(error));
    } finally {
      clearTimeout(timer);
    }
    throw new DeviceError(this.#reason ?? '');
  }

  async #connect(
    settings: Args<typeof SETTINGS> & { port: number },
    keyFolder: string,
    subsystem?: Subsystem,
  ): Promise<void> {
    const { host, port, username, password, key_file, host_key } = settings;
    const privateKey = settings.private_key ?? (key_file ? await readFile(key_file) : undefined);
    if (!privateKey && password === undefined)
      throw new DeviceError('the proxy pillar has no password and no key_file');
    const onChannel = (error: Error | undefined, channel: ClientChannel): void =>
      error ? this.close(error.message) : this.#adopt(channel);
    this.#client
      .on('error', (error) => {
        const refused = error.level === 'client-authentication';
        this.close(
          refused ? `the device refused the credentials of ${username}` : messageOf(error) || String(error.level),
        );
      })
      .on('close', () => this.close('the device closed the connection'))
      .on('keyboard-interactive', (_name, _text, _language, prompts, answer) =>
        answer(prompts.map(() => password ?? '')),
      )
      .on('ready', () => {
        this.#client.setNoDelay(true);
        if (subsystem) this.#openSubsystem(subsystem, onChannel);
        else this.#client.shell({ term: 'vt100', cols: 511, rows: 24 }, onChannel);
      })
      .connect({
        host,
        port,
        username,
        password,
        privateKey,
        passphrase: settings.passphrase ?? password,
        tryKeyboard: password !== undefined,
        readyTimeout: 0,
        keepaliveInterval: KEEPALIVE_MS,
        algorithms: settings.legacy_algorithms ? LEGACY_ALGORITHMS : undefined,
        hostVerifier: (key: Buffer, verdict: (trusted: boolean) => void) => {
          checkHostKey(key, this.#where, host_key, keyFolder)
            .then(() => verdict(true))
            .catch((error) => this.close(messageOf(error)));
        },
      });
  }

  #openSubsystem({ name, command }: Subsystem, onChannel: ClientCallback): void {
    this.#client.subsys(name, (error, channel) => {
      if (error && command && this.#reason === undefined) this.#client.exec(command, onChannel);
      else onChannel(error, channel);
    });
  }

  #adopt(channel: ClientChannel): void {
    let complaint = '';
    channel.stderr.on('data', (chunk: Buffer) => {
      complaint = `${complaint}${chunk}`.slice(-500);
    });
    channel.on('error', (error: Error) => this.close(error.message));
    channel.on('close', () => this.close(`the device ended the session${complaint && `: ${complaint.trim()}`}`));
    channel.on('data', (chunk: Buffer) => {
      this.#unread.push(chunk);
      this.#unreadBytes += chunk.length;
      if (this.#unreadBytes > MAX_REPLY_BYTES) this.close(`a reply is longer than ${MAX_REPLY_BYTES} bytes`);
      this.#wake?.();
    });
    this.#channel = channel;
    this.#wake?.();
  }
}
