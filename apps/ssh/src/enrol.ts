// `brine enrol`, which the command `brine` starts.
import { copyFileSync, existsSync } from 'node:fs';
import { extname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { durationFlag, type Given, Printer, readFlags, runCommand, UsageError } from '@brine/command';
import { connectToMaster, JobWatch } from '@brine/command/master';
import type { MasterConfig } from '@brine/config';
import type { Call } from '@brine/protocol';
import { isRefusal, runProcess, withTemporaryFolder } from '@brine/runtime';
import { BrineError, Dict, dict, messageOf, str } from '@brine/value';
import { HOST_FLAGS, openTarget, readConfig } from './flags.ts';
import type { HostResult } from './host-job.ts';
import type { Host } from './roster/host.ts';
import { showHosts } from './show.ts';

const FLAGS = {
  package: {
    names: '--package FILE',
    doc: "Brine's .deb or RPM. Default: the package brine of the host's repositories.",
  },
  address: {
    names: '--address HOST',
    doc: "The master's address, for the hosts. Default: its interface or host name.",
  },
  wait: { names: '--wait TIME', doc: 'How long a new minion has to answer. Default: 2m.' },
  static: { names: '-s --static', doc: 'Print all results together at the end.' },
  ...HOST_FLAGS,
} as const;
const SALT_KEY = fileURLToPath(new URL('../../cli/dist/salt-key.js', import.meta.url));
const PING_EVERY_MS = 500;

async function answersPing(config: MasterConfig, id: string): Promise<boolean> {
  const watch = new JobWatch(config);
  const ping: Call = { fun: 'test.ping', args: [], kwargs: new Dict() };
  try {
    await watch.submit({ target: [id], targetType: 'list', calls: [ping], graceSeconds: 1, watch: true });
    for await (const batch of watch.news()) if (batch.some(({ value }) => value === true)) return true;
    return false;
  } catch (error) {
    if (isRefusal(error, 'no-match')) return false;
    throw error;
  } finally {
    watch.close();
  }
}

/** The address, the fingerprint and the token, for one minion. */
async function invite({ opts }: MasterConfig, address: string | undefined): Promise<Record<string, string>> {
  const flags = [`--config-dir=${str(opts.get('config_dir') ?? '')}`, ...(address ? [`--address=${address}`] : [])];
  const { code, stdout, stderr } = await runProcess([process.execPath, SALT_KEY, '--invite', '--out=json', ...flags]);
  if (code !== 0) throw new BrineError(stderr.toString().trim());
  return JSON.parse(stdout.toString());
}

const highstate = (states: Dict): Call[] => [{ fun: 'state.high', args: [states], kwargs: new Dict() }];

function install(file: string | undefined): Call[] {
  const args = file ? [{ sources: [{ brine: `salt://brine${extname(file)}` }] }] : [];
  return highstate(dict({ brine: { pkg: ['installed', ...args] } }));
}

function joinAs(id: string, invitation: Record<string, string>): Call[] {
  const name = 'brine join --id="$id" -- "$master" "$master_finger" "$invite"';
  return highstate(
    dict({
      join: { cmd: ['run', { name }, { env: { ...invitation, id } }, { shell: '/bin/sh' }] },
      'salt-minion': { service: ['running', { enable: true }, { watch: [{ cmd: 'join' }] }] },
    }),
  );
}

async function enrolHosts(target: string | undefined, given: Given<typeof FLAGS>, tree: string): Promise<number> {
  const seconds = durationFlag('--wait', given.wait) ?? 120;
  // A host that is not yet a minion gets the package, and nothing of the site's trees.
  const trees = { file_roots: { base: [tree] }, fileserver_backend: ['roots'], pillar_roots: {}, ext_pillar: [] };
  const config = await readConfig(given, trees);
  const printer = new Printer(given, config);
  (await connectToMaster(config)).close();
  const { controller, ...matched } = await openTarget(target, given, config);
  let isInterrupted = false;

  async function enrol(host: Host, onStep: (step: string) => void): Promise<HostResult> {
    if (await answersPing(config, host.id)) return { value: 'It is a minion already, and answers.', retcode: 0 };
    const installed = await controller.run(host, install(given.package), onStep);
    if (installed.retcode !== 0) return installed;
    const joined = await controller.run(host, joinAs(host.id, await invite(config, given.address)), onStep);
    if (joined.retcode !== 0) return joined;
    onStep('waiting for its first ping');
    for (const end = performance.now() + seconds * 1000; performance.now() < end && !isInterrupted; ) {
      if (await answersPing(config, host.id)) return { value: 'It has joined, and answers.', retcode: 0 };
      await sleep(PING_EVERY_MS);
    }
    return { value: "Its minion runs, but has not answered. To learn why, run 'brine doctor' there.", retcode: 1 };
  }

  const source = {
    jid: controller.jid,
    run: (host: Host, onStep: (step: string) => void) =>
      enrol(host, onStep).catch((error) => ({ value: messageOf(error), retcode: 1 })),
    interrupt(): void {
      isInterrupted = true;
      controller.interrupt();
    },
  };
  return showHosts(matched, source, printer, { static: given.static });
}

void runCommand('brine enrol', async () => {
  const { given, positionals } = readFlags({ name: 'brine enrol', usage: "[options] '<target>'", flags: FLAGS });
  if (positionals.length !== 1) throw new UsageError('Name one target');
  if (given.package && !(/\.(deb|rpm)$/.test(given.package) && existsSync(given.package)))
    throw new UsageError(`--package must name a .deb or .rpm file, and ${given.package} is none`);
  return withTemporaryFolder('brine-enrol-', (tree) => {
    if (given.package) copyFileSync(given.package, join(tree, `brine${extname(given.package)}`));
    return enrolHosts(positionals[0], given, tree);
  });
});
