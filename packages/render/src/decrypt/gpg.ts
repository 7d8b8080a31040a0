import { join } from 'node:path';
import type { Context } from '@brine/sdk';
import { RenderError } from '../errors.ts';
import { textOrBytes } from '../text.ts';

const BEGIN = '-----BEGIN PGP MESSAGE-----';
const END = '-----END PGP MESSAGE-----';
const TIMEOUT_SECONDS = 60;

async function decryptMessage(context: Context, armored: string): Promise<Buffer> {
  // Only the options choose the keys: on a master, grains are the minion's word.
  const home = context.options.gpg_keydir ?? join(context.options.config_dir ?? '/etc/salt', 'gpgkeys');
  const argv = ['gpg', '--homedir', home, '--batch', '--no-tty', '--status-fd', '2', '--decrypt'];
  const { code, stdout, stderr, timedOut } = await context.exec(argv, {
    // A message on one line of YAML or of a command line spells out its line ends.
    stdin: armored.replaceAll('\\n', '\n'),
    timeoutSeconds: TIMEOUT_SECONDS,
  });
  const said = stderr.toString().split('\n');
  // gpg also exits with an error for a signature whose key it lacks.
  const onlySignerUnknown = ['DECRYPTION_OKAY', 'NO_PUBKEY'].every((status) =>
    said.some((line) => line.startsWith(`[GNUPG:] ${status}`)),
  );
  if (code === 0 || onlySignerUnknown) return stdout;
  const reason = timedOut ? `no answer in ${TIMEOUT_SECONDS} s` : said.findLast((line) => line.startsWith('gpg: '));
  throw new RenderError(`gpg could not decrypt the value with the keys in ${home} (${reason ?? `exit ${code}`})`);
}

/** Replaces each PGP message in the text. `undefined` if there is none. */
export async function decryptGpg(context: Context, text: string): Promise<string | Uint8Array | undefined> {
  const [before = '', ...messages] = text.split(BEGIN);
  if (messages.length === 0) return undefined;
  const pieces: Buffer[] = [Buffer.from(before)];
  for (const message of messages) {
    const end = message.indexOf(END);
    if (end === -1) throw new RenderError(`a PGP message has no '${END}' line`);
    const clear = await decryptMessage(context, BEGIN + message.slice(0, end) + END);
    context.secrets.add(clear.toString());
    pieces.push(clear, Buffer.from(message.slice(end + END.length)));
  }
  const whole = Buffer.concat(pieces);
  return textOrBytes(whole.subarray(0, whole.findLastIndex((byte) => byte !== 0x0a) + 1));
}
