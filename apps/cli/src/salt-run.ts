import {
  CALL_FLAGS,
  COMMON_FLAGS,
  complain,
  configRequest,
  numberFlag,
  OUTPUT_FLAGS,
  outputOverrides,
  Printer,
  readCalls,
  readFlags,
  runCommand,
} from '@brine/command';
import { askRunner, connectToMaster } from '@brine/command/master';
import { loadMasterConfig } from '@brine/config';
import { isDict, str } from '@brine/value';
import { EAUTH_FLAGS, readCredentials } from './eauth.ts';

const FLAGS = {
  timeout: {
    names: '-t --timeout SECONDS',
    doc: 'How long to wait for a master that is silent. A runner waits for as long as its minions work.',
  },
  quiet: { names: '--quiet', doc: 'Print nothing.' },
  skip_grains: { names: '--skip-grains', doc: 'No effect.' },
  async: { names: '--async', doc: 'Print the jid, and leave the runner running.' },
  ...EAUTH_FLAGS,
  ...CALL_FLAGS,
  ...OUTPUT_FLAGS,
  ...COMMON_FLAGS,
} as const;

void runCommand('salt-run', async () => {
  const { given, positionals } = readFlags({
    name: 'salt-run',
    usage: '[options] <function> [arguments]',
    flags: FLAGS,
  });
  const config = await loadMasterConfig(
    configRequest(given, { ...outputOverrides(given), timeout: numberFlag('--timeout', given.timeout) }),
  );
  const [call] = readCalls(given.doc ? ['doc.runner', ...positionals] : positionals, given);
  const printer = new Printer(given, config, call.kwargs);
  const credentials = await readCredentials(given, config);
  if (call.fun === 'state.event') return (await import('./watch-events.ts')).watchEvents(config, call, credentials);
  if (call.fun.startsWith('nacl.')) {
    await printer.print(await (await import('./run-here.ts')).runHere(config, call));
    return 0;
  }
  if (call.fun === 'cache.migrate') {
    const outcome = await (await import('./migrate-store.ts')).migrateStore(config, call);
    if (!given.quiet) await printer.print(outcome);
    return 0;
  }

  const { master } = await connectToMaster(config, {}, credentials);
  if (given.async) {
    const { jid } = await master.ask('runner.start', { call });
    await printer.answer(
      `Running in asynchronous mode, under the tag salt/run/${jid}. See 'salt-run jobs.lookup_jid ${jid}'.`,
      { tag: `salt/run/${jid}`, jid },
    );
    return 0;
  }
  const { value, outputter, retcode } = await askRunner(master, call);
  if (call.fun === 'doc.runner' && isDict(value)) {
    const prefix = str(call.args[0] ?? call.kwargs.get('prefix') ?? '');
    const { describeLocalRunners } = await import('./local-runners.ts');
    for (const [name, text] of await describeLocalRunners(config, prefix)) value.set(name, text);
    if (value.size === 0) complain(`No runner's name starts with '${prefix}'.`);
  }
  if (!given.quiet) await printer.print(value, outputter, retcode);
  return retcode;
});
