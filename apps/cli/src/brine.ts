import { Finished, runCommand, UsageError } from '@brine/command';
import { BRINE_VERSION } from '@brine/runtime';
import { didYouMean } from '@brine/value';

const COMMANDS = new Map<string, { doc: string; run(words: string[]): Promise<number> }>([
  [
    'check',
    {
      doc: 'Find what is wrong in a configuration or a tree, and apply nothing.',
      run: async (words) => (await import('./brine/check.ts')).check(words),
    },
  ],
  [
    'compare',
    {
      doc: "On a host that runs Salt, show where Brine's dry run differs from Salt's.",
      run: async (words) => (await import('./brine/compare.ts')).compare(words),
    },
  ],
  [
    'why',
    {
      doc: 'Show which top entries match a minion, and which file set each pillar key.',
      run: async (words) => (await import('./brine/why.ts')).why(words),
    },
  ],
  [
    'doctor',
    {
      doc: 'Find out why this minion does not connect.',
      run: async (words) => (await import('./brine/doctor.ts')).doctor(words),
    },
  ],
  [
    'completion',
    {
      doc: 'Print the completion script for bash or zsh.',
      run: async (words): Promise<number> =>
        (await import('./brine/completion.ts')).completion(words, [...COMMANDS.keys()]),
    },
  ],
  [
    'demo',
    {
      doc: 'Run a master and three minions in a scratch folder.',
      run: async (words) => (await import('./brine/demo.ts')).demo(words),
    },
  ],
  [
    'console',
    {
      doc: 'Serve the web console on loopback, and print a link that opens it.',
      run: async (words) => (await import('./brine/hand-over.ts')).handOver('master', 'console', words),
    },
  ],
  [
    'plan',
    {
      doc: 'Show what minions would change, and save that as a plan.',
      run: async (words) => (await import('./brine/plan.ts')).plan(words),
    },
  ],
  [
    'approve',
    { doc: "Approve another user's plan.", run: async (words) => (await import('./brine/plan.ts')).approve(words) },
  ],
  [
    'apply',
    { doc: 'Do exactly what a plan says.', run: async (words) => (await import('./brine/plan.ts')).apply(words) },
  ],
  [
    'lock',
    {
      doc: 'Keep state runs off minions, and say why.',
      run: async (words) => (await import('./brine/lock.ts')).lock(words),
    },
  ],
  ['unlock', { doc: 'Remove their locks.', run: async (words) => (await import('./brine/lock.ts')).unlock(words) }],
  [
    'locks',
    { doc: 'List the minions that are locked.', run: async (words) => (await import('./brine/lock.ts')).locks(words) },
  ],
  [
    'job',
    {
      doc: 'Follow or kill a job, or pause, resume or abort its rollout.',
      run: async (words) => (await import('./brine/job.ts')).job(words),
    },
  ],
  [
    'undo',
    {
      doc: 'Put back what a state run changed.',
      run: async (words) => (await import('./brine/undo.ts')).undo(words),
    },
  ],
  [
    'history',
    {
      doc: 'Find who ran what, or who changed a file, when, and from which revision.',
      run: async (words) => (await import('./brine/history.ts')).history(words),
    },
  ],
  [
    'join',
    {
      doc: "Point this minion at a master, with the line from 'salt-key --invite'.",
      run: async (words) => (await import('./brine/join.ts')).join(words),
    },
  ],
  [
    'enrol',
    {
      doc: "Make minions of the roster's hosts, over SSH.",
      run: async (words) => (await import('./brine/hand-over.ts')).handOver('ssh', 'enrol', words),
    },
  ],
  [
    'backup',
    {
      doc: "Write this master's keys and store to a file, while it runs or not.",
      run: async (words) => (await import('./brine/backup.ts')).backup(words),
    },
  ],
  [
    'restore',
    {
      doc: "Bring back a stopped master's keys and store from a backup.",
      run: async (words) => (await import('./brine/restore.ts')).restore(words),
    },
  ],
]);

const [name = '--help', ...words] = process.argv.slice(2);

void runCommand(COMMANDS.has(name) ? `brine ${name}` : 'brine', async () => {
  if (name === '--version') throw new Finished(`brine ${BRINE_VERSION}`);
  if (name === '--help' || name === '-h') {
    const rows = Array.from(COMMANDS, ([command, { doc }]) => `  ${command.padEnd(12)}${doc}`);
    throw new Finished(`Usage: brine <command> [options]\n\nCommands:\n${rows.join('\n')}`);
  }
  const command = COMMANDS.get(name);
  if (!command) throw new UsageError(`There is no command '${name}'.${didYouMean(name, COMMANDS.keys())}`);
  return command.run(words);
});
