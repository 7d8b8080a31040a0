import type { KeyAction, KeyState } from '@brine/cache';
import { KEY_STATES, keyListing, keySections, keyStatesNamed, selectKeys } from '@brine/cache/key-listing';
import {
  becomeUser,
  COMMON_FLAGS,
  complain,
  configRequest,
  durationFlag,
  type Given,
  OUTPUT_FLAGS,
  outputOverrides,
  Printer,
  readFlags,
  runCommand,
  UsageError,
} from '@brine/command';
import { invitation } from '@brine/command/invitation';
import { connectToMaster } from '@brine/command/master';
import { loadMasterConfig, type MasterConfig } from '@brine/config';
import { fingerprint, formatPublicKey, KeyFolder } from '@brine/crypto';
import { quoteWord } from '@brine/runtime';
import { Dict, dict } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';
import { confirm } from './keys/confirm.ts';
import { keyAdmin } from './keys/key-admin.ts';

const FLAGS = {
  ...COMMON_FLAGS,
  log_level: { ...COMMON_FLAGS.log_level, names: '--log-level LEVEL' },
  list: { names: '-l --list STATE', doc: 'List the keys that are accepted, unaccepted, rejected or denied, or all.' },
  list_all: { names: '-L --list-all', doc: 'List all keys.' },
  accept: { names: '-a --accept GLOB', doc: 'Accept pending keys.' },
  accept_all: { names: '-A --accept-all', doc: 'Accept all pending keys.' },
  reject: { names: '-r --reject GLOB', doc: 'Reject pending keys.' },
  reject_all: { names: '-R --reject-all', doc: 'Reject all pending keys.' },
  delete: { names: '-d --delete GLOB', doc: 'Delete keys. Their minions are cut off at once.' },
  delete_all: { names: '-D --delete-all', doc: 'Delete all keys.' },
  include_accepted: { names: '--include-accepted', doc: 'Also reject accepted keys.' },
  include_rejected: { names: '--include-rejected', doc: 'Also accept rejected keys.' },
  include_denied: { names: '--include-denied', doc: 'Also accept or reject denied keys.' },
  include_all: { names: '--include-all', doc: 'Both --include-accepted and --include-rejected.' },
  print: { names: '-p --print GLOB', doc: 'Print public keys.' },
  print_all: { names: '-P --print-all', doc: 'Print all public keys.' },
  finger: { names: '-f --finger GLOB', doc: "Print fingerprints. The master's own is master.pub." },
  finger_all: { names: '-F --finger-all', doc: 'Print all fingerprints.' },
  invite: {
    names: '--invite',
    doc: 'Print a line that joins one new minion, which is then accepted without a prompt.',
  },
  expires: { names: '--expires TIME', doc: 'How long an invitation is valid. Default: 1h.' },
  address: {
    names: '--address HOST',
    doc: "The master's address in an invitation. Default: its interface or host name.",
  },
  install_from: { names: '--install-from URL', doc: 'Make the line install Brine first, from this repository.' },
  approve_grains: { names: '--approve-grains GLOB', doc: 'Approve the grains that minions have changed.' },
  yes: { names: '-y --yes', doc: 'Do not ask.' },
  quiet: { names: '-q --quiet', doc: 'Print nothing.' },
  rotate_aes_key: { names: '--rotate-aes-key BOOL', doc: 'No effect: the key of stock Salt minions always changes.' },
  gen_keys: {
    names: '--gen-keys NAME',
    doc: 'Write NAME.pem and NAME.pub for a new minion, and list its key as unaccepted.',
  },
  gen_keys_dir: { names: '--gen-keys-dir DIR', doc: 'Where to write them. Default: the current folder.' },
  keysize: { names: '--keysize BITS', doc: 'No effect: keys have one size.' },
  gen_signature: { names: '--gen-signature', doc: '', refused: 'pin the master with master_finger' },
  ...OUTPUT_FLAGS,
} as const;

const PAST = { accept: 'accepted', reject: 'rejected', delete: 'deleted' };

interface Invocation {
  given: Given<typeof FLAGS>;
  config: MasterConfig;
  printer: Printer;
}

function statesFor(action: KeyAction, given: Invocation['given']): KeyState[] {
  if (action === 'delete') return KEY_STATES;
  const states: KeyState[] = given.include_denied ? ['pending', 'denied'] : ['pending'];
  if (action === 'accept' && (given.include_rejected || given.include_all)) states.push('rejected');
  if (action === 'reject' && (given.include_accepted || given.include_all)) states.push('accepted');
  return states;
}

async function change(action: KeyAction, pattern: string, { given, config, printer }: Invocation): Promise<number> {
  const admin = keyAdmin(config);
  const say = (line: string): void => {
    if (!given.quiet && printer.isProse) process.stdout.write(`${line}\n`);
  };
  const keys = selectKeys(await admin.list(), pattern, statesFor(action, given));
  if (keys.length === 0) {
    if (!given.quiet)
      complain(`The key glob '${pattern}' does not match any ${action === 'delete' ? '' : 'unaccepted '}keys.`);
    return 0;
  }
  say(`The following keys are going to be ${PAST[action]}:`);
  if (!given.quiet) await printer.print(keySections(keys), 'key');
  if (!given.yes && !(await confirm(action !== 'delete', printer))) return 0;
  // A denied key goes first, since deleting the id's own key takes it along.
  const ordered = action === 'delete' ? keys.toReversed() : keys;
  const done = await admin.change(action, ordered);
  for (const key of keys) {
    if (done[ordered.indexOf(key)]) say(`Key for minion ${key.id} ${PAST[action]}.`);
    else complain(`The key of ${key.id} changed after it was listed, and was left alone.`);
  }
  return Number(done.includes(false));
}

async function masterKey({ settings }: MasterConfig): Promise<Uint8Array> {
  await becomeUser(settings);
  return (await new KeyFolder(settings.pki_dir).identity()).publicKey;
}

async function showKeys(
  pattern: string,
  show: (key: Uint8Array) => string,
  { config, printer }: Invocation,
): Promise<number> {
  const shown = keySections(selectKeys(await keyAdmin(config).list(), pattern, KEY_STATES), undefined, show);
  const local = matchesGlob('master.pub', pattern)
    ? dict({ local: { 'master.pub': show(await masterKey(config)) } })
    : new Dict();
  await printer.print(new Dict([...local, ...shown]), 'key');
  return 0;
}

async function invite({ given, config, printer }: Invocation): Promise<number> {
  const url = given.install_from?.replace(/\/+$/, '');
  if (url !== undefined && !/^https?:\/\/\S+$/.test(url))
    throw new UsageError('--install-from takes an http or https URL');
  const token = await keyAdmin(config).invite(durationFlag('--expires', given.expires) ?? 3600);
  const { line, options } = invitation(config.settings, await masterKey(config), token, given.address);
  const installing = url && `curl -fsSL ${quoteWord(`${url}/install.sh`)} | sh -s --${line.slice('brine join'.length)}`;
  await printer.answer(installing || line, options);
  return 0;
}

async function approveGrains(pattern: string, { given, config, printer }: Invocation): Promise<number> {
  const { master } = await connectToMaster(config);
  const changes = new Map<string, Dict>();
  const keys = selectKeys(await master.ask('keys.list', {}), pattern, ['accepted']);
  for (const { id } of keys) {
    const changed = await master.ask('grains.review', { id });
    if (changed.size > 0) changes.set(id, changed);
  }
  if (changes.size === 0) {
    complain(keys.length > 0 ? 'No grain has changed.' : `The key glob '${pattern}' does not match any accepted keys.`);
    return Number(keys.length === 0);
  }
  if (!given.quiet) await printer.print(new Dict(changes));
  if (!given.yes && !(await confirm(false, printer))) return 0;
  for (const [id, approve] of changes) await master.ask('grains.review', { id, approve });
  return 0;
}

void runCommand('salt-key', async () => {
  const { given, positionals } = readFlags({ name: 'salt-key', usage: '[options]', flags: FLAGS });
  // Salt's documentation has 'salt-key -F master'. Elsewhere a stray word is a glob that the shell expanded.
  if (positionals.length > 0 && !given.finger_all && !given.print_all) {
    throw new UsageError(`'${positionals[0]}' is not a flag. Quote globs, and separate ids with commas.`);
  }
  const config = await loadMasterConfig(configRequest(given, outputOverrides(given)));
  const invocation = { given, config, printer: new Printer(given, config) };
  for (const action of ['accept', 'reject', 'delete'] as const) {
    const pattern = given[`${action}_all`] ? '*' : given[action];
    if (pattern !== undefined) return change(action, pattern, invocation);
  }
  if (given.finger_all || given.finger) return showKeys(given.finger ?? '*', fingerprint, invocation);
  if (given.print_all || given.print)
    return showKeys(given.print ?? '*', (key) => formatPublicKey(key).trim(), invocation);
  if (given.gen_keys) {
    const { generateKeys } = await import('./keys/generate.ts');
    return generateKeys(keyAdmin(config), given.gen_keys, given.gen_keys_dir ?? '.');
  }
  if (given.invite) return invite(invocation);
  if (given.approve_grains) return approveGrains(given.approve_grains, invocation);
  const states = keyStatesNamed(given.list ?? 'all');
  if (!states) throw new UsageError(`--list takes all, accepted, unaccepted, rejected or denied, not '${given.list}'`);
  await invocation.printer.print(keyListing(await keyAdmin(config).list(), states), 'key');
  return 0;
});
