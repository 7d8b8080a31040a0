// Each page of the console in headless Chromium, on a large fleet's store.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { commitInParts, type Records } from '@brine/cache';
import { dict } from '@brine/value';
import type { Page } from 'playwright-core';
import { launchChromium } from '../support/browser.ts';
import { BIN, Running } from '../support/commands.ts';
import { medianOf, milliseconds, note, until } from './measure.ts';
import type { Row } from './scale.ts';
import { Site } from './site.ts';
import { acceptedKeys, BODIES, closedJob, drifting, jidAt, PATH, startOnHistory } from './stored-jobs.ts';
import { range } from './tree.ts';

const HISTORY_MS = 20 * 3_600_000;
const WIDE_JOBS = 10;

const grainsOf = (index: number) =>
  dict({
    os: index % 2 === 0 ? 'Debian' : 'Rocky',
    osrelease: `${9 + (index % 4)}`,
    ...Object.fromEntries(range(60).map((fact) => [`fact${fact}`, `value ${fact} of ${index}`])),
  });

/** A highstate of the fleet, then commands on single minions, a scheduled highstate of each, and pings of the fleet. */
async function fill(records: Records, ids: string[], jobs: number, start: number): Promise<void> {
  const write = (writes) => commitInParts(records.store, writes);
  await write([...acceptedKeys(records, ids), ...ids.map((id, index) => records.grains.put(id, grainsOf(index)))]);
  const bodyOf = (id: string) => (id.endsWith('7') ? BODIES.changed : drifting(id));
  await write(closedJob(records, { at: start, fun: 'state.apply', user: 'ann', ids, bodyOf }));
  const singles = jobs - WIDE_JOBS;
  const atOf = (index: number): number => start + 1 + Math.floor((index * HISTORY_MS) / jobs);
  for (let first = 0; first < singles; first += 1000) {
    const some = range(Math.min(1000, singles - first)).map((offset) => {
      const index = first + offset;
      const id = ids[index % ids.length];
      const job = { at: atOf(index), user: `${id}:root`, ids: [id] };
      if (index >= singles - ids.length) return { ...job, fun: 'state.apply', bodyOf: drifting };
      return { ...job, fun: 'cmd.run', bodyOf: () => BODIES.ping, retcode: Number(index % 50 === 0) };
    });
    await write(some.flatMap((job) => closedJob(records, job)));
  }
  for (const index of range(WIDE_JOBS - 1)) {
    const job = { at: atOf(singles + index), fun: 'test.ping', user: 'root', ids, bodyOf: () => BODIES.ping };
    await write(closedJob(records, job));
  }
}

const slowestFrame = (page: Page): Promise<number> =>
  page.evaluate(async () => {
    const frame = () => new Promise(requestAnimationFrame);
    let slowest = 0;
    for (let step = 0, last = await frame(); step < 60; step++) {
      scrollBy(0, 25);
      const now = await frame();
      slowest = Math.max(slowest, now - last);
      last = now;
    }
    return slowest;
  });

async function measurePages(page: Page, base: string, { size, jobs, wide, runs }): Promise<Row[]> {
  const count = (number: number): string => number.toLocaleString('en');
  const pages = [
    ['Overview', '', `Drifted${count(size / 10)}`],
    ['Overview, with its chart', '', new RegExp(`Drifted${count(size / 10)}[^]*${count(jobs)} jobs[^]*test.ping`)],
    ['Minions', 'minions', 'web49'],
    [
      'Minions by a compound target, sorted by a grain',
      'minions?tgt=G@os:Debian and web*&sort=grain:fact7&order=desc',
      `of ${count(size / 2)}`,
    ],
    ['A minion, with its last highstate', 'minions/web10', 'Would change'],
    ['Its changes', 'minions/web7?tab=changes', 'Changed'],
    ['Run, with its count of matches', 'run?tgt=G@os:Rocky&fun=state.apply', `${count(size / 2)} minions`],
    ['Jobs', 'jobs', `${count(size)} succeeded`],
    ['Jobs that changed a path on a minion', `jobs?minion=web7&path=${PATH}`, 'state.apply'],
    ['A highstate of every minion', `jobs/${wide}`, 'Time of 20 states'],
    ['Drift', 'drift', `${count(size / 10)} drifted`],
    ['Keys', 'keys', `of ${count(size)}`],
  ];
  const rows: Row[] = [];
  for (const [name, path, wanted] of pages) {
    const times: number[] = [];
    const median = await medianOf(runs, async () => {
      await page.goto('about:blank');
      const ms = await milliseconds(async () => {
        await page.goto(`${base}#/${path}`, { waitUntil: 'commit' });
        await page.waitForFunction((text) => document.querySelector('main')?.textContent.match(text), wanted);
      });
      times.push(ms);
      return ms;
    });
    rows.push([name, `${median.toFixed(0)} ms (first ${times[0].toFixed(0)})`, '1 s']);
    note(rows.at(-1).join(': '));
  }
  return [...rows, ['The slowest frame while a table scrolls', `${(await slowestFrame(page)).toFixed(0)} ms`, '']];
}

export const consoleRows = (size: number, jobs: number, runs: number): Promise<Row[]> =>
  Site.with(BIN, async (site) => {
    assert(size % 100 === 0 && jobs >= size + WIDE_JOBS, '--size must be hundreds, and --jobs a little more at least');
    const ids = range(size).map((index) => `web${index}`);
    const start = Date.now() - HISTORY_MS;
    await startOnHistory(site, (records) => fill(records, ids, jobs, start));
    const server = new Running([join(BIN, 'brine'), 'console', '-c', site.path('master')]);
    const browser = await launchChromium();
    try {
      await until('the link', () => server.stdout.includes('Ctrl-C') || !server.alive);
      const [link] = /http:\S+/.exec(server.stdout) ?? assert.fail(server.stderr);
      const page = await browser.newPage();
      // It signs in without opening a page, so that the first time of each is the master's first.
      const [base, code] = link.split('#/enter?code=');
      await page.request.post(new URL('../login', base).href, { data: { code } });
      return await measurePages(page, base, { size, jobs, wide: jidAt(start), runs });
    } finally {
      await Promise.all([browser.close(), server.kill('SIGTERM')]);
    }
  });
