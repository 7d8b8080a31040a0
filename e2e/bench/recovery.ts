import assert from 'node:assert/strict';
import { statSync, truncateSync } from 'node:fs';
import { BIN } from '../support/commands.ts';
import { medianOf, milliseconds, peakMemoryOf, until } from './measure.ts';
import type { Row } from './scale.ts';
import { Site } from './site.ts';

const MINIONS = ['web0', 'web1', 'web2'];
const MIB = 2 ** 20;

const peakMib = ({ child }): number => peakMemoryOf(child.pid);

/** Asks again and again, with no pause, until all of them answer. */
async function untilAnswered(site: Site, ids: string[]): Promise<void> {
  for (const deadline = performance.now() + 60_000; performance.now() < deadline; ) {
    if ((await site.spawn('salt', 'master', '-L', ids.join(), 'test.ping').done).code === 0) return;
  }
  throw new Error(`${ids} did not answer`);
}

async function timeAcceptance(site: Site, id: string): Promise<number> {
  site.configureMinion(id);
  const minion = site.spawn('salt-minion', id);
  site.minions.set(id, minion);
  await until('a pending key', () => minion.stderr.includes('is pending'));
  return milliseconds(async () => {
    await site.spawn('salt-key', 'master', '-y', '-a', id).done;
    await untilAnswered(site, [id]);
  });
}

/** Runs a large job on web0, and pings it meanwhile. */
async function duringTransfer(site: Site, what: string, ...job: string[]): Promise<Row[]> {
  const daemons = [site.master, site.minions.get('web0')];
  const before = daemons.map(peakMib);
  const command = site.spawn('salt', 'master', '--out=txt', '--out-file=printed', 'web0', ...job);
  let slowestMs = 0;
  const ms = await milliseconds(async () => {
    while (command.alive) slowestMs = Math.max(slowestMs, (await site.timed('salt', 'master', 'web0', 'test.ping')).ms);
  });
  assert.equal((await command.done).code, 0, command.stderr);
  const [master, minion] = daemons.map((daemon, index) => (peakMib(daemon) - before[index]).toFixed(0));
  return [
    [what, `${(ms / 1000).toFixed(1)} s; the slowest ping meanwhile ${slowestMs.toFixed(0)} ms`, ''],
    ['Growth of peak memory', `master ${master} MiB, minion ${minion} MiB`, 'flat'],
  ];
}

export const recoveryRows = (runs: number): Promise<Row[]> =>
  Site.with(BIN, async (site) => {
    site.write({ 'states/big': 'start' });
    truncateSync(site.path('states/big'), 1024 * MIB);
    site.startMaster();
    await site.startMinions(MINIONS);
    const file = await duringTransfer(
      site,
      'A file of 1 GiB',
      'state.single',
      'file.managed',
      site.path('big'),
      'source=salt://big',
    );
    assert.equal(statSync(site.path('big')).size, 1024 * MIB);
    const result = await duringTransfer(
      site,
      'A result of 100 MiB',
      'cmd.run',
      `head -c ${100 * MIB} /dev/zero | tr '\\0' x`,
    );
    assert.equal(statSync(site.path('printed')).size, 100 * MIB + 'web0: \n'.length);

    site.write({ 'master/master.d/keys.conf': 'auto_accept: False' });
    const restartMs = await medianOf(runs, async () => {
      await site.master.kill();
      site.startMaster();
      return milliseconds(() => untilAnswered(site, MINIONS));
    });
    const acceptMs = await medianOf(runs, (round) => timeAcceptance(site, `new${round}`));
    return [
      ['From salt-key -a to an answered ping', `${acceptMs.toFixed(0)} ms`, '1 s'],
      ['From kill -9 of the master to three answers', `${restartMs.toFixed(0)} ms`, '5 s'],
      ...file,
      ...result,
    ];
  });
