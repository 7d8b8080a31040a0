import { once } from 'node:events';
import { readFileSync, rmSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { BIN, freePort, Running, run, scratchFolder, writeFiles } from '../support/commands.ts';
import { family, medianOf, memoryOf, until } from './measure.ts';
import type { Row } from './scale.ts';
import { range } from './tree.ts';

const FILES = 50;
const ROUND_TRIP_MS = 180;

/** The host is this machine without its Node. As pid 1 of a namespace, sshd is charged with all that a login starts. */
async function startSshd(root: string, port: number): Promise<{ sshd: Running; seconds(): Promise<number> }> {
  for (const name of ['key', 'host'])
    await run(['ssh-keygen', '-q', '-t', 'ed25519', '-N', '', '-f', join(root, name)]);
  writeFiles(root, {
    known_hosts: `bench ${readFileSync(join(root, 'host.pub'))}`,
    sshd_config: `ListenAddress 127.0.0.1:${port}\nHostKey @ROOT@/host\nAuthorizedKeysFile @ROOT@/key.pub\nStrictModes no\nMaxStartups 1000\nPidFile none\nSetEnv HOME=@ROOT@\nSubsystem sftp internal-sftp\n`,
  });
  const script =
    'mount -t tmpfs run /run; mkdir /run/sshd; mount --bind /dev/null "$1"; exec /usr/sbin/sshd -D -e -f "$0"';
  const namespaces = ['unshare', '--mount', '--pid', '--mount-proc', '--kill-child'];
  const sshd = new Running([...namespaces, 'sh', '-ec', script, join(root, 'sshd_config'), process.execPath]);
  process.on('exit', () => sshd.child.kill('SIGKILL'));
  await until('sshd, which needs root', () => sshd.stderr.includes('listening'), 20_000);
  const [, pid] = family(sshd.child.pid);
  async function seconds(): Promise<number> {
    await until('the logins to end', () => family(pid).length === 1);
    const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(' ');
    return fields.slice(13, 17).reduce((sum, ticks) => sum + Number(ticks), 0) / 100;
  }
  return { sshd, seconds };
}

/** A slow link that counts the longest chain of messages in which each was sent after the one before had arrived. */
async function countingLink(target: number): Promise<{ port: number; roundTrips(): number }> {
  const heard = { near: 0, far: 0 };
  const forward = (from: Socket, to: Socket, sender: 'near' | 'far', receiver: 'near' | 'far'): void => {
    from.on('error', () => {}).on('close', () => setTimeout(() => to.end(), ROUND_TRIP_MS / 2));
    from.on('data', async (chunk) => {
      const depth = heard[sender] + 1;
      await sleep(ROUND_TRIP_MS / 2);
      heard[receiver] = depth;
      to.write(chunk);
    });
  };
  const server = createServer({ noDelay: true }, (near) => {
    Object.assign(heard, { near: 0, far: 0 });
    const far = connect({ host: '127.0.0.1', port: target, noDelay: true });
    forward(near, far, 'near', 'far');
    forward(far, near, 'far', 'near');
  });
  const port = await freePort();
  await once(server.listen(port, '127.0.0.1').unref(), 'listening');
  return { port, roundTrips: () => Math.ceil(heard.near / 2) };
}

export async function sshRows(runs: number, hosts: number, peer: string | undefined): Promise<Row[]> {
  const root = scratchFolder();
  const port = await freePort();
  const host = await startSshd(root, port);
  const link = await countingLink(port);
  const options = [`UserKnownHostsFile=${root}/known_hosts`, 'HostKeyAlias=bench', 'IdentityAgent=none'];
  const within = { cwd: root, env: { HOME: root } };
  writeFiles(root, {
    'pillar/top.sls': "base: {'*': [site]}",
    'pillar/site.sls': 'site: bench',
    'states/files.sls': `{% for n in range(${FILES}) %}\n@ROOT@/out/{{ n }}:\n  file.managed: [{source: 'salt://files/{{ n }}'}, {makedirs: True}]\n{% endfor %}`,
    ...Object.fromEntries(range(FILES + 1).map((_, n) => [`states/files/${n}`, `setting = ${n}\n`])),
  });

  function commandFor(bin: string, name: string): string[] {
    // Salt needs a Python on the host that fits it, and finds this PATH's.
    const defaults = {
      host: '127.0.0.1',
      port,
      priv: `${root}/key`,
      thin_dir: `${root}/thin-${name}`,
      ssh_options: options,
    };
    const roster = {
      one: {},
      far: { port: link.port },
      ...Object.fromEntries(range(hosts).map((n) => [`many${n}`, {}])),
    };
    const entries = Object.entries(roster).map(([id, keys]) => [
      id,
      { ...defaults, set_path: process.env.PATH, ...keys },
    ]);
    const trees = { file_roots: { base: [`${root}/states`] }, pillar_roots: { base: [`${root}/pillar`] } };
    writeFiles(root, {
      [`${name}/master`]: JSON.stringify({ root_dir: `${root}/${name}`, ...trees }),
      [`${name}/roster`]: JSON.stringify(Object.fromEntries(entries)),
    });
    return [join(bin, 'salt-ssh'), '-c', join(root, name), '--out=json'];
  }

  /** At both ends. */
  async function processorSeconds(command: string[], target = 'one'): Promise<number> {
    const before = await host.seconds();
    const argv = ['bash', '-c', '"$@" && times >&2', '-', ...command, target, 'state.apply', 'files'];
    const { code, stdout, stderr } = await run(argv, within);
    if (code !== 0 || stdout.match(/"result": true/g)?.length !== FILES)
      throw new Error(`The run failed: ${stdout}${stderr}`);
    const times = [...stderr.matchAll(/(\d+)m([\d.]+)s/g)].slice(-2);
    return times.reduce((sum, [, m, s]) => sum + 60 * Number(m) + Number(s), (await host.seconds()) - before);
  }

  async function measure(command: string[], name: string): Promise<number[]> {
    const first = await processorSeconds(command);
    const fresh = await medianOf(1, () => {
      rmSync(`${root}/thin-${name}`, { recursive: true });
      return processorSeconds(command);
    });
    return [await medianOf(runs, () => processorSeconds(command)), fresh, first];
  }

  try {
    const brine = commandFor(BIN, 'brine');
    const ours = await measure(brine, 'brine');
    const theirs = peer ? await measure(commandFor(peer, 'salt'), 'salt') : [];
    const compared = (index: number): string =>
      `${ours[index].toFixed(2)} s${peer ? `, Salt ${theirs[index].toFixed(2)} s: ${(theirs[index] / ours[index]).toFixed(1)} times` : ''}`;

    const bare = ['ssh', '-F/dev/null', `-i${root}/key`, `-p${link.port}`, ...options.map((option) => `-o${option}`)];
    await run([...bare, '127.0.0.1', 'true'], within);
    const handshake = link.roundTrips();
    await medianOf(1, () => processorSeconds(brine, 'far'));
    const more = link.roundTrips() - handshake;

    const many = new Running(
      [...brine, `--max-procs=${hosts}`, 'many*', 'state.apply', 'files', 'concurrent=True'],
      within,
    );
    let peak = 0;
    for (; many.alive; await sleep(200))
      peak = Math.max(
        peak,
        await Promise.resolve(many.child.pid)
          .then(memoryOf)
          .catch(() => 0),
      );
    if ((await many.done).code !== 0) throw new Error(`The run on ${hosts} hosts failed: ${many.stderr}`);
    return [
      [`CPU time at both ends, ${FILES} unchanged files`, compared(0), '5 times'],
      ['The same at first contact', compared(1), 'over 1'],
      ["The same for a controller's very first host", compared(2), ''],
      [`Round trips beyond the ${handshake} of \`ssh host true\`, at ${ROUND_TRIP_MS} ms`, String(more), '3'],
      [`The controller's memory, ${hosts} hosts at once`, `${peak.toFixed(0)} MiB`, '500 MiB for 100'],
    ];
  } finally {
    await host.sshd.kill();
    rmSync(root, { recursive: true, force: true });
  }
}
