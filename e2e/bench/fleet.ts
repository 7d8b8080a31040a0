// Thousands of simulated minions on real masters.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { adminApi, adminSocketPath, connectLocally, peerOverStream, Remote } from '@brine/protocol/admin';
import { probe } from '@brine/protocol/local';
import { Router } from 'zeromq';
import { BIN, freePort } from '../support/commands.ts';
import { type StoreKind, StoreServer } from '../support/store-server.ts';
import { medianOf, memoryOf, milliseconds, note, peakMemoryOf, processorShare, until } from './measure.ts';
import type { Row } from './scale.ts';
import { Site } from './site.ts';
import { range, teamPillar, writeTree } from './tree.ts';

/** A link takes four file descriptors. */
const PEERS_PER_PROCESS = 2500;
const PROBE_EVERY_MS = 10;
const ENROLMENT_MS = 3600_000;
const COMPOUND = 'G@os:Debian and G@roles:web and not E@sim.*2$ and sim*';
const matchesCompound = (index: number): boolean => index % 2 === 0 && index % 5 !== 0 && index % 10 !== 2;

const hostPillar = (release: number): string => `
host:
  name: {{ grains['id'] }}
  release: ${release}
  address: {{ grains['ipv4'][1] }}
  api_token: {{ (grains['id'] ~ 'token') | sha256 }}
  db_password: Pw{{ (grains['id'] ~ 'db') | md5 }}
  tls_key: |
    -----BEGIN PRIVATE KEY-----
{%- for line in range(3) %}
    {{ (grains['id'] ~ line) | sha256 }}
{%- endfor %}
    -----END PRIVATE KEY-----
`;

/** The benchmark's tree with 50 of its states. Only two of the ten teams' files differ by minion, and each minion has secrets. */
function writeFleetTree(site: Site): void {
  writeTree(site);
  for (const app of range(50).slice(5)) rmSync(site.path(`states/app${app}`), { recursive: true });
  for (const team of range(10).slice(2)) {
    site.write({ [`pillar/team${team}.sls`]: teamPillar(team, '/bin/sh').replace("{{ grains['id'] }}", 'shared') });
  }
  site.write({
    'states/top.sls': `base: {'*': [${range(5).map((app) => `app${app}`)}]}\n`,
    'pillar/top.sls': `base: {'*': [host, services, ${range(10).map((team) => `team${team}`)}]}\n`,
    'pillar/host.sls': hostPillar(1),
    'pillar/services.sls': 'services:\n  smtp: {password: Xk29vLq8Zr41}\n  registry: {token: Hh72kWq9zBm3Ta6d}\n',
  });
}

/** Starts the peers from `first` on, and gives the call that ends them. */
function startSwarm(kind: string, port: number, first: number, size: number, folder: string): () => void {
  const processes = range(Math.ceil(size / PEERS_PER_PROCESS)).map((part) => {
    const before = part * PEERS_PER_PROCESS;
    const args = [kind, port, first + before, Math.min(PEERS_PER_PROCESS, size - before), folder];
    // In sessions of their own, or Linux would give all of them together the share of one master.
    return fork(new URL('./swarm.js', import.meta.url), args.map(String), { detached: true }).on('exit', (code) => {
      if (code !== null) throw new Error(`A process of simulated minions exited with ${code}`);
    });
  });
  return () => {
    for (const child of processes) child.kill('SIGKILL');
  };
}

/** `undefined` while the master is not up. */
export async function connectAdmin(site: Site, onNotice = (_method: string, _params) => {}) {
  const socket = await connectLocally(adminSocketPath(site.path('master/var/run/salt/master')));
  const peer = socket && peerOverStream(socket, onNotice, console.error);
  return socket && { socket, peer, master: new Remote(adminApi, peer) };
}

async function bareFanOut(size: number, runs: number): Promise<number> {
  const port = await freePort();
  const router = new Router({ linger: 0, backlog: 4096 });
  await router.bind(`tcp://127.0.0.1:${port}`);
  const endSwarm = startSwarm('bare', port, 0, size, '');
  try {
    const peers: Buffer[] = [];
    while (peers.length < size) peers.push((await router.receive())[0]);
    const message = Buffer.alloc(128);
    return await medianOf(runs, () =>
      milliseconds(async () => {
        for (const peer of peers) await router.send([peer, message]);
        for (const _ of peers) assert.deepEqual((await router.receive())[1], message);
      }),
    );
  } finally {
    endSwarm();
    router.close();
  }
}

const procFile = (site: Site, name: string): string => `/proc/${site.master.child.pid}/${name}`;

/** Of all the master's threads. */
function processorMsOf(site: Site): number {
  const fields = readFileSync(procFile(site, 'stat'), 'utf8').split(' ');
  return (Number(fields[13]) + Number(fields[14])) * 10;
}

/** The highest resident memory of any master during `work`, their processor time, and the longest wait for a probe. */
async function watching<T>(sites: Site[], work: () => Promise<T>) {
  let isOver = false;
  let stallMs = 0;
  const keepProbing = async (site: Site): Promise<void> => {
    const { socket, peer } = await connectAdmin(site);
    for (; !isOver; await sleep(PROBE_EVERY_MS)) {
      const ms = await milliseconds(() => probe(peer));
      stallMs = Math.max(stallMs, ms);
      if (ms > 3000) note(`A master stalled for ${seconds(ms)}`);
    }
    socket.destroy();
  };
  const processorMs = (): number => sites.reduce((sum, site) => sum + processorMsOf(site), 0);
  const before = processorMs();
  const start = performance.now();
  const probing = Promise.all(sites.map(keepProbing));
  // A probe that went on would fail as the masters are ended, and hide why the work did.
  const result = await work().finally(() => {
    isOver = true;
    return probing;
  });
  const ms = performance.now() - start;
  const peak = Math.max(...sites.map(({ master }) => peakMemoryOf(master.child.pid)));
  // The next phase has a peak of its own.
  for (const site of sites) writeFileSync(procFile(site, 'clear_refs'), '5');
  return { result, ms, stallMs, peak, processorMs: processorMs() - before };
}

/** The master's socket opens last as it starts. From then on, every command must answer. */
const awaitMaster = (site: Site): Promise<void> =>
  until('the master', async () => (await connectAdmin(site))?.socket.destroy() !== undefined);

/** Gives the time of the slowest command meanwhile. */
async function awaitFleet(site: Site, size: number, isCurrent = () => true): Promise<number> {
  let slowestMs = 0;
  const isBack = async (): Promise<boolean> => {
    const counts = isCurrent();
    const { ms, result } = await site.timed('salt-run', 'master', 'manage.status');
    slowestMs = Math.max(slowestMs, ms);
    return (counts && result.up.length === size) || sleep(1000, false);
  };
  await until(`${size} minions`, isBack, ENROLMENT_MS);
  return slowestMs;
}

async function ping(site: Site, size: number): Promise<number> {
  const { ms, result } = await site.timed('salt', 'master', '*', 'test.ping');
  assert.equal(Object.values(result).filter((value) => value === true).length, size);
  return ms;
}

/** The edit has each minion's pillar rendered anew. */
async function highstate(sites: Site[], size: number, release: number): Promise<void> {
  for (const site of sites) site.write({ 'pillar/host.sls': hostPillar(release) });
  // The results of 30,000 are longer than a string may be, so they are counted as they come.
  const run = sites[0].spawn('salt', 'master', '--out=json', '--out-indent=-1', '--timeout=600', '*', 'state.apply');
  let right = 0;
  run.child.stdout.on('data', () => {
    const lines = run.stdout.split('\n');
    run.stdout = lines.pop();
    right += lines.filter((line) => line.split('"result": true').length === 51).length;
  });
  const { code, stderr } = await run.done;
  assert.deepEqual([code, right], [0, size], stderr.slice(0, 2000));
}

async function timeTarget(site: Site, target: string, matching: number, runs: number): Promise<number> {
  const { master, socket } = await connectAdmin(site);
  const resolve = async (): Promise<void> => {
    assert.equal((await master.ask('target.resolve', { target, targetType: 'compound' })).length, matching);
  };
  return medianOf(runs, () => milliseconds(resolve)).finally(() => socket.destroy());
}

/** The minions are spread evenly over the masters, and commands go to the first. */
async function measureFleet(sites: Site[], size: number, runs: number, isShared = false) {
  const [site] = sites;
  const share = size / sites.length;
  const done = (phase: string, ...figures): void => note(`${size} minions: ${phase} ${JSON.stringify(figures)}`);
  const ends = sites.map((each, at) => startSwarm('minions', each.ports.ret, at * share, share, site.path('swarm')));
  try {
    const enrolment = await watching(sites, () => awaitFleet(site, size));
    done('enrolled', enrolment);
    const pings = await watching(sites, () => medianOf(runs, () => ping(site, size)));
    const targetMs = await timeTarget(site, COMPOUND, range(size).filter(matchesCompound).length, runs);
    const pillarTargetMs = await timeTarget(site, 'I@team0:user3:home:/home/sim7/*', 1, runs);
    done('pinged', pings, targetMs, pillarTargetMs);
    const first = await watching(sites, () => highstate(sites, size, 2));
    const repeated = await watching(sites, () => highstate(sites, size, 3));
    done('two highstates', first, repeated);
    // The history's index is brought up to date in this time.
    const afterwards = await watching(sites, () => sleep(20_000));
    const idleShare = await processorShare(site.master.child.pid, 15_000);
    const memory = Math.max(...sites.map((each) => memoryOf(each.master.child.pid)));

    for (const { master } of sites) master.stderr = '';
    await site.master.kill();
    const killedAt = performance.now();
    site.startMaster();
    await awaitMaster(site);
    // On a shared store, the dead master's minions count as up until it is given up.
    const isGivenUp = (): boolean => !isShared || sites.some(({ master }) => master.stderr.includes('has gone silent'));
    const comeback = await watching(sites, () => awaitFleet(site, size, isGivenUp));
    const backMs = performance.now() - killedAt;
    await ping(site, size);
    done('back after kill -9', comeback);
    const phases = { enrolment, pings, first, repeated, afterwards, comeback };
    return { ...phases, phases, targetMs, pillarTargetMs, memory, idleShare, backMs };
  } finally {
    for (const end of ends) end();
  }
}

/** Masters that share their keys, and the store that `options` name. */
function withMasters<T>(count: number, options: object, work: (sites: Site[]) => Promise<T>, earlier: Site[] = []) {
  if (earlier.length === count) return work(earlier);
  return Site.with(BIN, async (site): Promise<T> => {
    writeFleetTree(site);
    const usual = JSON.parse(readFileSync(site.path('master/master'), 'utf8'));
    site.write({ 'master/master': JSON.stringify({ ...usual, ...options }) });
    const keys = 'master/etc/salt/pki';
    if (earlier[0]) cpSync(earlier[0].path(keys), site.path(keys), { recursive: true });
    site.startMaster();
    await awaitMaster(site);
    return withMasters(count, options, work, [...earlier, site]);
  });
}

export const times = (one: number, other: number): string => `${(one / other).toFixed(1)} times`;
const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;

function rowsOf(fleet: Awaited<ReturnType<typeof measureFleet>>, size: number, runs: number): Row[] {
  const each = (processorMs: number): string => `${(processorMs / size).toFixed(2)} ms of the masters' CPU for each`;
  const long = ({ ms, processorMs }): string => `${seconds(ms)}, ${each(processorMs)}`;
  const byPhase = (figure: 'peak' | 'stallMs'): string =>
    Object.entries(fleet.phases)
      .map(([name, phase]) => `${name} ${phase[figure].toFixed(0)}`)
      .join(', ');
  const pingCost = each(fleet.pings.processorMs / (runs + 1));
  return [
    [`Enrolment of ${size} minions, with their pillars`, long(fleet.enrolment), ''],
    ['test.ping', `${fleet.pings.result.toFixed(0)} ms, ${pingCost}`, ''],
    ['First highstate of 50 states', long(fleet.first), ''],
    ['Repeated highstate, with each pillar rendered anew', long(fleet.repeated), ''],
    ['Compound target', `${fleet.targetMs.toFixed(1)} ms`, '20 ms'],
    ['Target on a part of the pillar that differs for each', `${fleet.pillarTargetMs.toFixed(1)} ms`, '100 ms'],
    ['Memory of an idle master', `${fleet.memory.toFixed(0)} MiB`, '500 MiB'],
    ['Peak resident memory of a master, in MiB', byPhase('peak'), '500'],
    ['Longest stall of a master, in ms', byPhase('stallMs'), '100'],
    ['Idle master', `${fleet.idleShare.toFixed(1)}% of a core`, '5%'],
    ['All back after kill -9', `${seconds(fleet.backMs)}, ${each(fleet.comeback.processorMs)}`, '60 s'],
    ['Slowest command meanwhile', `${fleet.comeback.result.toFixed(0)} ms`, '1000 ms'],
  ];
}

export async function fleetRows(size: number, runs: number): Promise<Row[]> {
  const bareMs = await bareFanOut(size, runs);
  const fleet = await withMasters(1, {}, (sites) => measureFleet(sites, size, runs));
  return [
    ...rowsOf(fleet, size, runs),
    [`Bare ZeroMQ fan-out and reply, ${size} peers`, `${bareMs.toFixed(0)} ms`, ''],
    ['test.ping against that', times(fleet.pings.result, bareMs), '4 times'],
  ];
}

export async function storeRows(kind: StoreKind, masters: number, size: number, runs: number): Promise<Row[]> {
  const server = await StoreServer.start(kind);
  process.once('exit', () => server.running.child.kill('SIGKILL'));
  try {
    const fleet = await withMasters(masters, server.options, (sites) => measureFleet(sites, size, runs, true));
    const stored = `${memoryOf(server.running.child.pid).toFixed(0)} MiB`;
    return [...rowsOf(fleet, size, runs), [`Memory of ${kind} at the end`, stored, '']];
  } finally {
    await server.end();
  }
}
