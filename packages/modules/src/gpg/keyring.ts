import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { unescape as decodePercents } from 'node:querystring';
import { withTemporaryFolder } from '@brine/runtime';
import { ArgumentError, type Context, ExecutionError, param } from '@brine/sdk';
import { type PlainRecord, str, traverse } from '@brine/value';
import { requireAccount, requireProgram } from '../shared/commands/prerequisites.ts';
import { longOptions } from '../shared/commands/tool.ts';
import { optionalText } from '../shared/optional.ts';
import { users } from '../shared/os/accounts.ts';

export const placeParams = {
  user: optionalText('The account whose keys these are. `salt` means `gpgkeys` in the configuration folder.'),
  gnupghome: optionalText("GnuPG's home folder. Default: the account's."),
  keyring: optionalText('A keyring file to use in place of the default one.'),
};
export const keyserver = optionalText('The key server. Default: keys.openpgp.org.');

/** The numbers of `--export-ownertrust`. */
export const TRUST_LEVELS = { expired: 1, unknown: 2, not_trusted: 3, marginally: 4, fully: 5, ultimately: 6 };
export type TrustLevel = keyof typeof TRUST_LEVELS;
export const trustLevel = param.choice(
  Object.keys(TRUST_LEVELS) as TrustLevel[],
  "How far the key's owner is trusted.",
);

const TRUST_NAMES: Record<string, string> = {
  e: 'Expired',
  n: 'Not Trusted',
  m: 'Marginally Trusted',
  f: 'Fully Trusted',
  u: 'Ultimately Trusted',
  r: 'Revoked',
};

export type Place = Partial<Record<keyof typeof placeParams, string | undefined>>;
export type Key = Record<'keyid' | 'fingerprint' | 'created' | 'keyLength' | 'ownerTrust' | 'trust', string> & {
  uids: string[];
  expires?: string;
};

const dayOf = (seconds: string): string => new Date(1000 * Number(seconds)).toISOString().slice(0, 10);

/** Reads `--with-colons`, as GnuPG's doc/DETAILS describes it. */
function keysIn(listing: string): Key[] {
  return listing.split(/^(?=pub:|sec:)/m).flatMap((block) => {
    const rows = block.split('\n').map((line) => line.split(':'));
    const [kind, trust = '', keyLength = '', , keyid = '', created = '', expires, , owner = ''] = rows[0] ?? [];
    if (kind !== 'pub' && kind !== 'sec') return [];
    const texts = (type: string): string[] => rows.filter(([first]) => first === type).map((row) => row[9] ?? '');
    return {
      keyid,
      fingerprint: texts('fpr')[0] ?? '',
      uids: texts('uid').map((uid) =>
        uid.replace(/\\x(..)/g, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16))),
      ),
      ...(expires && { expires: dayOf(expires) }),
      created: dayOf(created),
      keyLength,
      ownerTrust: TRUST_NAMES[owner] ?? 'Unknown',
      trust: TRUST_NAMES[trust] ?? 'Unknown',
    };
  });
}

/** A key id or fingerprint, as people copy it. */
export function readKeyName(given: string): string {
  const name = given.replace(/^0x|\s/gi, '').toUpperCase();
  if (/^([\dA-F]{8}|[\dA-F]{16}|[\dA-F]{40}|[\dA-F]{64})$/.test(name)) return name;
  throw new ArgumentError(`'${given}' is neither a key id nor a fingerprint. Put one of digits alone in quotes.`);
}

export const findKey = (keys: Key[], name: string): Key | undefined =>
  keys.find(({ fingerprint, keyid }) => fingerprint.endsWith(name) || keyid === name);

const NO_MATCH = /not found on keyserver/;

const failureOf = (code: number, status: string): ExecutionError =>
  new ExecutionError(status.replace(/^\[GNUPG:\].*\n/gm, '').trim() || `gpg exited with ${code}`);

interface Input {
  stdin?: string | Uint8Array | undefined;
  /** Unlock secret keys with the pillar's `gpg_passphrase`. */
  use_passphrase?: boolean | undefined;
}

/** One account's keys. gpg runs as that account, so that it owns what is written. */
export class Keyring {
  readonly #context: Context;
  readonly #place: Place;

  constructor(context: Context, place: Place) {
    this.#context = context;
    this.#place = place;
  }

  get #user(): string | undefined {
    return this.#place.user === 'salt' ? undefined : this.#place.user;
  }

  async home(): Promise<string> {
    const { gnupghome, user } = this.#place;
    requireProgram('gpg');
    await requireAccount(this.#context, this.#user);
    if (gnupghome) return gnupghome;
    if (user === 'salt') return join(str(this.#context.opts.get('config_dir') ?? '/etc/salt'), 'gpgkeys');
    const account = user ?? this.#context.runas;
    return join((account && (await users.find(this.#context, account))?.home) || homedir(), '.gnupg');
  }

  async passphrase(): Promise<string> {
    const found = traverse(await this.#context.pillar(), 'gpg_passphrase');
    if (!found) throw new ExecutionError('gpg_passphrase not available in pillar.');
    if (/[\r\n]/.test(str(found).trimEnd())) throw new ExecutionError('gpg_passphrase must be one line');
    this.#context.secrets.add(found);
    return str(found).replace(/\r?\n$/, '');
  }

  /** Whatever its exit code. `status` is gpg's messages, with its status lines. */
  async attempt(words: string[], input: Input = {}): Promise<{ code: number; stdout: Buffer; status: string }> {
    const home = await this.home();
    const as = { user: this.#user, cwd: '/' };
    if (!existsSync(home)) await this.#context.exec(['mkdir', '-p', '-m', '700', '--', home], as);
    const { keyring } = this.#place;
    const options = longOptions({
      batch: true,
      homedir: home,
      'status-fd': 2,
      'pinentry-mode': 'loopback',
      'no-default-keyring': keyring !== undefined,
      keyring,
      // gpg reads the first line as the passphrase, and the rest as its input.
      'passphrase-fd': 0,
    });
    const line = Buffer.from(`${input.use_passphrase ? await this.passphrase() : ''}\n`);
    const stdin = Buffer.concat([line, Buffer.from(input.stdin ?? '')]);
    const { code, stdout, stderr } = await this.#context.exec(['gpg', ...options, ...words], { ...as, stdin });
    return { code, stdout: Buffer.from(stdout), status: stderr.toString() };
  }

  async run(words: string[], input?: Input): Promise<{ stdout: Buffer; status: string }> {
    const ran = await this.attempt(words, input);
    if (ran.code === 0) return ran;
    throw failureOf(ran.code, ran.status);
  }

  /** Listing would create a keyring that is missing, and with it the home folder and the trust database. */
  async list(secret = false): Promise<Key[]> {
    const home = await this.home();
    const { keyring } = this.#place;
    const files = keyring ? [keyring] : ['pubring.kbx', 'pubring.gpg', 'public-keys.d'];
    if (!files.some((file) => existsSync(file.includes('/') ? file : join(home, file)))) return [];
    const words = ['--with-colons', '--no-auto-check-trustdb', secret ? '--list-secret-keys' : '--list-keys'];
    if (existsSync(join(home, 'trustdb.gpg'))) return keysIn((await this.run(words)).stdout.toString());
    const reader = existsSync(home) ? this : new Keyring(this.#context, { ...this.#place, gnupghome: '/' });
    return keysIn((await reader.run(['--trust-model=always', '--lock-never', ...words])).stdout.toString());
  }

  async ownerTrust(): Promise<Map<string, number>> {
    if (!existsSync(join(await this.home(), 'trustdb.gpg'))) return new Map();
    const rows = (await this.run(['--export-ownertrust'])).stdout.toString().matchAll(/^(\w+):(\d+):/gm);
    return new Map(Array.from(rows, ([, fingerprint = '', level]) => [fingerprint, Number(level)]));
  }

  async trust(fingerprint: string, level: TrustLevel): Promise<void> {
    await this.run(['--import-ownertrust'], { stdin: `${fingerprint}:${TRUST_LEVELS[level]}:\n` });
    await this.run(['--check-trustdb']);
  }

  /** A server may answer with a key that gpg then passes over, such as one without a user id. */
  async receive(name: string, server = 'keys.openpgp.org'): Promise<Key> {
    await this.run([`--keyserver=${server}`, '--recv-keys', name]);
    const key = findKey(await this.list(), name);
    if (!key) throw new ExecutionError(`${server} gave no usable key ${name}`);
    return key;
  }

  /** In batch mode, gpg prints the server's index, as the HKP draft describes it. */
  async search(text: string, server = 'keys.openpgp.org'): Promise<PlainRecord[]> {
    const words = [`--keyserver=${server}`, '--with-colons', '--search-keys', '--', text];
    const { code, stdout, status } = await this.attempt(words);
    if (code !== 0 && !NO_MATCH.test(status)) throw failureOf(code, status);
    return stdout
      .toString()
      .split(/^(?=pub:)/m)
      .flatMap((block) => {
        const [kind, keyid, , keyLength, created, expires] = block.split(/[:\r\n]/);
        if (kind !== 'pub') return [];
        return {
          keyid,
          uids: Array.from(block.matchAll(/^uid:([^:\r\n]*)/gm), ([, uid = '']) => decodePercents(uid)),
          ...(expires && { expires: dayOf(expires) }),
          ...(created && { created: dayOf(created) }),
          ...(keyLength && { keyLength }),
        };
      });
  }

  /** Imports one of the keys in `content`, by way of a keyring that is thrown away. */
  async importOnly(name: string, content: string | Uint8Array): Promise<Key | undefined> {
    const stdin = await withTemporaryFolder('brine-gpg-', async (gnupghome) => {
      const scratch = new Keyring(this.#context.derive({ runas: undefined }), { gnupghome });
      await scratch.run(['--no-autostart', '--import'], { stdin: content });
      return (await scratch.run(['--export', name])).stdout;
    });
    if (stdin.length > 0) await this.run(['--import'], { stdin });
    return findKey(await this.list(), name);
  }

  async delete(fingerprint: string, secret = false): Promise<void> {
    await this.run(['--yes', secret ? '--delete-secret-and-public-key' : '--delete-keys', fingerprint]);
  }
}
