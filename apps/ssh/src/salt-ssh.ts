import { CALL_FLAGS, Printer, readCalls, readFlags, runCommand, UsageError } from '@brine/command';
import { dict } from '@brine/value';
import { HOST_FLAGS, openTarget, readConfig } from './flags.ts';
import { NodeStore } from './runtime/node-store.ts';
import { showHosts } from './show.ts';

const NO_PYTHON = 'No effect: the agent needs no Python.';
const FLAGS = {
  raw_shell: { names: '-r --raw --raw-shell', doc: "Give the words to the host's shell. It needs nothing else there." },
  static: { names: '-s --static', doc: 'Print all results together at the end.' },
  verbose: { names: '-v --verbose', doc: 'Print the job id first.' },
  cli_summary: { names: '--summary', doc: 'End with the numbers of hosts that returned and failed.' },
  list_hosts: { names: '-H --hosts', doc: "Show the roster's hosts, or those of a target." },
  add_node: { names: '--add-node FILE', doc: "Keep this Node, or the one in this archive, for its platform's hosts." },
  list_nodes: { names: '--list-nodes', doc: 'Show the platforms for which there is a Node to send.' },
  rand_thin_dir: { names: '-W --rand-thin-dir', doc: 'Use a new folder on each host, and remove it afterwards.' },
  regen_thin: { names: '-t --regen-thin --thin', doc: 'No effect: a changed runtime is always sent.' },
  refresh_cache: { names: '--refresh --refresh-cache', doc: 'No effect: grains and pillar are always fresh.' },
  extra_filerefs: { names: '--extra-filerefs LIST', doc: 'No effect: a host gets every file that it asks for.' },
  min_extra_mods: { names: '--min-extra-modules LIST', doc: NO_PYTHON },
  thin_extra_mods: { names: '--thin-extra-modules LIST', doc: NO_PYTHON },
  python2_bin: { names: '--python2-bin FILE', doc: NO_PYTHON },
  python3_bin: { names: '--python3-bin FILE', doc: NO_PYTHON },
  ssh_update_roster: { names: '--update-roster', doc: '', refused: 'a roster is a template, so add the host by hand' },
  delegated: { names: '--delegated', doc: 'For the master: run its job from standard input.' },
  ...CALL_FLAGS,
  ...HOST_FLAGS,
} as const;

async function main(): Promise<number> {
  const usage = "[options] '<target>' <function> [arguments]";
  const { given, positionals } = readFlags({ name: 'salt-ssh', usage, flags: FLAGS });
  if (given.delegated) return (await import('./delegated.ts')).serveDelegation(given);
  const config = await readConfig(given, given.rand_thin_dir ? { ssh_wipe: true } : {});
  if (given.add_node || given.list_nodes) {
    const nodes = new NodeStore(config.settings);
    const printer = new Printer(given, config);
    if (!given.add_node) await printer.print(dict(await nodes.list()));
    else {
      const platform = await nodes.add(given.add_node);
      await printer.answer(`Hosts of the platform ${platform} that lack Node now get this one.`, { platform });
    }
    return 0;
  }
  const [target, ...words] = positionals;
  if (given.list_hosts) {
    const { hosts } = await openTarget(target ?? '*', given, config);
    await new Printer(given, config).print(dict(Object.fromEntries(hosts.map(({ id, address }) => [id, address]))));
    return 0;
  }
  if (target === undefined) throw new UsageError('Name a target');
  if (given.raw_shell && words.length === 0) throw new UsageError('Name a command to run');
  const work = given.raw_shell ? words.join(' ') : readCalls(given.doc ? ['sys.doc', ...words] : words, given);
  const printer = new Printer(given, config, typeof work === 'string' ? undefined : work[0].kwargs);
  const { controller, ...matched } = await openTarget(target, given, config);
  const { jid } = controller;
  if (given.rand_thin_dir) for (const host of matched.hosts) host.thinDir = `/var/tmp/.brine-${crypto.randomUUID()}`;
  if (given.verbose) printer.say(`Executing job with jid ${jid}\n${'-'.repeat(43)}\n\n`);
  return showHosts(
    matched,
    { jid, run: (host, onStep) => controller.run(host, work, onStep), interrupt: () => controller.interrupt() },
    printer,
    { static: given.static, docs: given.doc, summary: given.cli_summary, verbose: given.verbose },
  );
}

void runCommand('salt-ssh', main);
