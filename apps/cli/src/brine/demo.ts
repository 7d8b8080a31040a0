import { once } from 'node:events';
import { COMMON_FLAGS, readCommandLine } from '@brine/command';
import { quoteWord } from '@brine/runtime';
import { DemoFleet } from './demo-fleet.ts';

const FLAGS = {
  stay: { names: '--stay', doc: 'Leave the fleet up, and print a link to its console and how to talk to it.' },
  help: COMMON_FLAGS.help,
} as const;

const TOUR: [title: string, args: string[]][] = [
  ['Ping the minions', ['*', 'test.ping']],
  ['Apply the example tree', ['*', 'state.apply', '--state-output=terse']],
  ['See what it wrote', ['-G', 'role:web', 'cmd.run', 'cat {{ grains.demo_folder }}/site.conf', 'template=jinja']],
  ['Apply it again: nothing is left to change', ['*', 'state.apply', '--state-output=terse']],
];

const say = (text: string): void => void process.stdout.write(`${text}\n`);

async function tour(fleet: DemoFleet, stay: boolean): Promise<void> {
  say(`Starting a master and three minions on 127.0.0.1, in ${fleet.root}`);
  await fleet.start();
  for (const [title, args] of TOUR) {
    say(`\n# ${title}\n$ salt ${args.map((word) => quoteWord(word)).join(' ')}`);
    await fleet.salt(args);
  }
  if (!stay) return;
  say('\n# Edit a file on web2, break one on db1, start a fourth minion, and make a plan');
  await fleet.disturb();
  say(
    `See that in the console. This link works once, and 'brine console' gives another:\n\n  ${await fleet.openConsole()}`,
  );
}

export async function demo(words: string[]): Promise<number> {
  const { given } = readCommandLine({ name: 'brine demo', usage: '[options]', flags: FLAGS }, words);
  const fleet = new DemoFleet();
  const interrupted = Promise.race(['SIGINT', 'SIGTERM', 'SIGHUP'].map((signal) => once(process, signal))).then(
    () => true,
  );
  let staying = false;
  // Also when the output's reader leaves, which ends the process at once.
  process.once('exit', () => staying || fleet.destroy());
  try {
    if (await Promise.race([tour(fleet, given.stay === true), interrupted])) return 130;
    staying = given.stay === true;
  } finally {
    if (!staying) await fleet.stop();
  }
  if (!staying) {
    say('\nThe fleet has stopped, and its folder is gone. To keep one running: brine demo --stay');
    return 0;
  }
  // A daemon that stops in order writes to its folder, while `rm` is already at work there.
  say(`
The fleet is up. To talk to it:

  export SALT_CONFIG_DIR=${quoteWord(fleet.configDir)}${fleet.pathHint ? ` PATH=${quoteWord(fleet.pathHint)}:"$PATH"` : ''}
  salt '*' grains.item os
  salt-key -L
  salt-run jobs.list_jobs

Its states and pillar are in ${fleet.root}. To stop it:

  kill -9 ${fleet.pids.join(' ')}; rm -rf ${quoteWord(fleet.root)}`);
  return 0;
}
