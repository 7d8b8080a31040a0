import { Console } from 'node:console';
import { constants } from 'node:os';
import { resolve } from 'node:path';
import { Caller, UNKNOWN_FUNCTION } from '@brine/agent/caller';
import {
  becomeUser,
  CALL_FLAGS,
  COMMON_FLAGS,
  complain,
  configRequest,
  type Given,
  numberFlag,
  OUTPUT_FLAGS,
  openLogFor,
  outputOverrides,
  Printer,
  RETURN_FLAGS,
  readCalls,
  readFlags,
  readReturning,
  runCommand,
} from '@brine/command';
import { Refusal } from '@brine/runtime';
import { dict, isDict, type PlainRecord, str } from '@brine/value';
import { loadOwnConfig } from './config.ts';

const FLAGS = {
  local: { names: '--local', doc: "Use this machine's own states and pillar, and no master." },
  file_root: { names: '--file-root DIR', doc: 'A state tree, with --local. May be repeated.', repeats: true },
  pillar_root: { names: '--pillar-root DIR', doc: 'A pillar tree, with --local. May be repeated.', repeats: true },
  master: { names: '--master HOST', doc: 'The master to use.' },
  id: { names: '--id ID', doc: "The minion's id." },
  cachedir: { names: '--cachedir DIR', doc: 'The cache folder.' },
  grains_run: { names: '-g --grains', doc: 'Show the grains.' },
  retcode_passthrough: { names: '--retcode-passthrough', doc: "Exit with the function's own return code." },
  print_metadata: { names: '--metadata', doc: 'Show the job around the result.' },
  no_return_event: { names: '--no-return-event', doc: "Keep the job out of the master's history." },
  auth_timeout: { names: '-t --timeout SECONDS', doc: 'How long to wait for the master.' },
  skip_grains: { names: '--skip-grains', doc: 'No effect: grains take little time.' },
  refresh_grains_cache: { names: '--refresh-grains-cache', doc: 'No effect: grains are not cached.' },
  delegated: { names: '--delegated', doc: "For sudo_user: run the daemon's job from standard input." },
  module_dirs: {
    names: '-m --module-dirs DIR',
    doc: 'A folder with further execution modules. May be repeated.',
    repeats: true,
  },
  states_dir: {
    names: '--states-dir DIR',
    doc: 'A folder with further state modules. May be repeated.',
    repeats: true,
  },
  ...CALL_FLAGS,
  ...RETURN_FLAGS,
  ...OUTPUT_FLAGS,
  ...COMMON_FLAGS,
} as const;

/** Salt's exit codes for a key that is not accepted. */
const KEY_EXIT_CODES: Record<string, number> = { pending: 2, rejected: 77, denied: 77 };

function overridesOf(given: Given<typeof FLAGS>): PlainRecord {
  const absolute = (folders: string[] | undefined): string[] | undefined => folders?.map((folder) => resolve(folder));
  const roots = (folders: string[] | undefined): PlainRecord | undefined => folders && { base: absolute(folders) };
  return {
    ...outputOverrides(given),
    id: given.id,
    master: given.master,
    cachedir: given.cachedir && resolve(given.cachedir),
    auth_timeout: numberFlag('--timeout', given.auth_timeout),
    file_client: given.local ? 'local' : undefined,
    file_roots: roots(given.file_root),
    pillar_roots: roots(given.pillar_root),
    module_dirs: absolute(given.module_dirs?.flatMap((text) => text.split(','))),
    states_dirs: absolute(given.states_dir),
  };
}

function forwardSignals(caller: Caller): void {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.once(signal, () => {
      caller.forward(signal);
      process.exit(128 + constants.signals[signal]);
    });
  }
}

async function main(): Promise<number> {
  const { given, positionals } = readFlags({
    name: 'salt-call',
    usage: '[options] <function> [arguments]',
    flags: FLAGS,
  });
  const config = await loadOwnConfig(configRequest(given, overridesOf(given)));
  const { settings } = config;
  if (!settings.sudo_user) await becomeUser(settings);
  const log = openLogFor('salt-call', settings, true);
  for (const notice of config.notices) log('info', notice);
  // What a tree's own module prints is no part of the result.
  globalThis.console = new Console(process.stderr);
  if (given.delegated) {
    const { serveDelegation } = await import('@brine/agent/delegate');
    const caller = await Caller.open(config, log);
    forwardSignals(caller);
    return serveDelegation(caller);
  }

  const words = given.grains_run
    ? ['grains.items']
    : given.doc
      ? ['sys.doc', ...positionals.map((start) => `${start}*`)]
      : positionals;
  const calls = readCalls(words, given);
  const [{ fun, kwargs }] = calls;
  const returning = readReturning(given);
  const printer = new Printer(given, config, kwargs);
  const caller = await Caller.open(config, log);
  forwardSignals(caller);
  const result = await caller.run(calls);
  const { value, retcode, outputter, threw, jid, applied } = result;
  if (threw)
    complain(
      retcode === UNKNOWN_FUNCTION ? str(value) : `Error running '${fun}': ${str(value).replace(/^ERROR: /, '')}`,
    );
  else if (given.doc && isDict(value)) await printer.printDocs(value);
  else
    await printer.print(
      dict({ local: given.print_metadata ? { jid, return: value, retcode } : value }),
      given.print_metadata ? undefined : outputter,
      retcode,
    );
  if (!given.no_return_event) await caller.report(calls, { jid, value, retcode, outputter, applied });
  await caller.sendToReturners({ jid, calls, returning }, result);
  caller.close();
  if (threw) return retcode === UNKNOWN_FUNCTION ? 255 : 1;
  return given.retcode_passthrough ? retcode : Number(retcode !== 0);
}

void runCommand('salt-call', () =>
  main().catch((error) => {
    const code = error instanceof Refusal ? KEY_EXIT_CODES[error.code] : undefined;
    if (code === undefined) throw error;
    complain(error.message);
    return code;
  }),
);
