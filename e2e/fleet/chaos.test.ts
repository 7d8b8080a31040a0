import { Dict } from '@brine/value';
import { unpackValue } from '@brine/value/codec';
import { expect, onTestFailed, test } from 'vitest';
import { Fleet } from '../support/fleet.ts';
import { twoMasters } from '../support/masters.ts';
import { describeNeeding } from '../support/sandbox.ts';
import { STORE_PROGRAMS } from '../support/stores.ts';
import { ask, Faults, pause, runner, seeded } from './chaos-faults.ts';

// The full form is BRINE_CHAOS=1000,10,SEED: jobs, minions and the seed that chooses jobs and faults.
const [JOBS, MINIONS, SEED = 1] = (process.env.BRINE_CHAOS ?? '100,3').split(',').map(Number);
const IDS = Array.from({ length: MINIONS }, (_, index) => `m${index}`).sort();
const JOBS_PER_FAULT = 7;
const LONG_QUEUE = 3600;
/** The store is restored to how it was this many jobs before. */
const JOBS_UNDONE = 8;

/** Gives what each job was asked as, by its number. Each job appends that to a file of the minion's. */
async function submitAmongFaults(masters, faults, random) {
  const asked = [];
  const snapshotAt = Math.floor(JOBS / 4) + random.below(JOBS / 2);
  let snapshot: Awaited<ReturnType<Faults['snapshot']>>;
  for (let number = 0; number < JOBS; number++) {
    if (number % JOBS_PER_FAULT === 0) await faults.beginOne();
    const master = random.anyOf(masters);
    if (number === snapshotAt) snapshot = await faults.snapshot();
    if (number === snapshotAt + JOBS_UNDONE) await snapshot.restore();
    const command = `echo ${number} >> out/$MINION; sleep 0.0${random.below(10)}; echo ${number}`;
    const submission = {
      target: '*',
      targetType: 'glob',
      calls: [{ fun: 'cmd.run', args: [command], kwargs: new Dict([['cwd', masters[0].root]]) }],
      graceSeconds: random.below(3),
      queueSeconds: random.chance(0.3) ? random.anyOf([1, LONG_QUEUE]) : undefined,
      batch: random.chance(0.2) ? { size: 2, percent: false, waitSeconds: 0 } : undefined,
      watch: false,
    };
    await faults.running(master);
    // A master that dies before it answers may or may not have taken the job. The history tells.
    const submitted = ask(master, 'job.submit', submission).catch(() => ({}));
    if (random.chance(0.02)) await faults.killMaster(master);
    const isUndone = number >= snapshotAt && number < snapshotAt + JOBS_UNDONE;
    asked.push({ ...submission, jid: (await submitted).jid, isUndone });
    await pause(random.below(20 * MINIONS));
  }
  return { asked, openAtSnapshot: snapshot.open };
}

/** How often a target in this state may have run the job. */
async function possibleRuns(fleet, jid, id, number, { state, retcode }) {
  if (state !== 'returned') return { lost: [0, 1], offline: [0], expired: [0] }[state];
  const result = unpackValue(await ask(fleet, 'job.read', { jid, id, index: 0 }));
  if (retcode === 0) {
    expect(result, `the result of ${jid} on ${id}`).toBe(number);
    return [1];
  }
  expect(result, `the result of ${jid} on ${id}`).toMatch(
    /^ERROR: The (job did not run|minion stopped|job was stopped)/,
  );
  return result.includes('did not run') ? [0] : [0, 1];
}

/** Compares the history with the minions' files, and gives the number of targets in each state. */
async function checkHistory(fleet, { asked, openAtSnapshot }) {
  const runs = Object.fromEntries(IDS.map((id) => [id, (fleet.read(`out/${id}`) ?? '').split('\n').filter(Boolean)]));
  for (const id of IDS) expect(runs[id], `the runs on ${id}`).toEqual([...new Set(runs[id])]);
  const jobs = await runner(fleet, 'jobs.list_jobs');
  const counts = {};
  const recorded = new Set();
  for (const [jid, { Function: fun, Arguments, User }] of Object.entries(jobs)) {
    if (fun !== 'cmd.run') continue;
    const [number] = /\d+/.exec(Arguments[0]);
    const status = await runner(fleet, 'jobs.status', jid);
    const isAnnounced = User.includes(':');
    const wasOpen = jid in openAtSnapshot;
    if (isAnnounced)
      expect(
        asked[number].isUndone || asked[number].jid in openAtSnapshot || !asked[number].jid,
        `job ${number} has a new jid`,
      ).toBe(true);
    else expect(Object.keys(status), jid).toEqual(IDS);
    recorded.add(number);
    for (const [id, standing] of Object.entries(status)) {
      const { state, in_doubt, detail = '' } = standing;
      const where = `job ${number} (${jid}) on ${id} is ${state}. ${detail}`;
      const kind = isAnnounced ? 'under a new jid' : state;
      counts[kind] = (counts[kind] ?? 0) + 1;
      expect(in_doubt, where).toBeUndefined();
      expect(['returned', 'lost', 'offline', 'expired'], where).toContain(state);
      if (!wasOpen) expect(detail, where).not.toContain('restored');
      // What minions and clocks did in the time that the restore undid, the store cannot know.
      if (wasOpen && state !== 'returned') continue;
      if (asked[number].queueSeconds === LONG_QUEUE) expect(where).not.toMatch(/is offline|did not connect in time/);
      const ran = runs[id].filter((line) => line === number).length;
      expect(await possibleRuns(fleet, jid, id, number, standing), where).toContain(ran);
    }
  }
  const missing = asked.filter(({ jid, isUndone }) => jid && !isUndone && !(jid in jobs)).map(({ jid }) => jid);
  expect(missing, 'jobs that were taken and are not in the history').toEqual([]);
  for (const id of IDS) {
    const unaccounted = runs[id].filter((number) => !recorded.has(number) && !asked[number].isUndone);
    expect(unaccounted, `runs on ${id} that no job accounts for`).toEqual([]);
  }
  const jids = asked.flatMap(({ jid }) => jid ?? []);
  expect(jids).toEqual([...new Set(jids)]);
  expect(jids.length).toBeGreaterThan(JOBS * 0.75);
  expect(counts.returned).toBeGreaterThan(JOBS / 2);
  return counts;
}

/** `masters` are fleets that share a store. The minions live in the first one's folder. */
async function runAmongFaults(masters, store, disks) {
  const [fleet] = masters;
  const random = seeded(SEED);
  const faults = new Faults(random, store);
  onTestFailed(() => {
    for (const { stderr } of [...masters.map(({ master }) => master), ...Object.values(fleet.minions)]) {
      console.error(stderr.replace(/^\[INFO.*\n/gm, '').slice(-3000));
    }
  });
  await faults.setUp(masters, IDS, disks);
  await fleet.waitForUp(IDS);
  const submitted = await submitAmongFaults(masters, faults, random);
  await faults.over();
  await fleet.waitForUp(IDS);
  await expect.poll(() => runner(fleet, 'jobs.open'), { timeout: 120_000, interval: 500 }).toEqual({});
  console.info(faults.counts, await checkHistory(fleet, submitted));
}

const title = `${JOBS} jobs on ${MINIONS} minions, among stops, broken links, clock steps and a restore, each have a true fate`;
const options = { timeout: 180_000 + JOBS * 2000 };
// A clock that is stepped while no master runs does age the history.
const master = { link_timeout: 3, keep_jobs_seconds: 365 * 86_400 };
const isRoot = process.geteuid() === 0;

// The disks need root. Without it the test runs all the same, and says what it left out.
if (!isRoot) describeNeeding('full disks in the fault test', { root: true }, () => {});

test(title, options, async () => runAmongFaults([await Fleet.start({ master })], undefined, isRoot));

for (const kind of ['redis', 'etcd'] as const) {
  describeNeeding(`with two masters on ${kind}`, { programs: [STORE_PROGRAMS[kind]] }, () => {
    test(title, options, async () => {
      const { a, b, store } = await twoMasters(kind, { master });
      await runAmongFaults([a, b], store, isRoot);
    });
  });
}
