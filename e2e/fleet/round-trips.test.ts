import { rmSync } from 'node:fs';
import { basename } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Fleet, requestsIn } from '../support/fleet.ts';

const count = (text: string, pattern: RegExp) => text.match(pattern)?.length ?? 0;

/** A fleet whose runs say which requests they made, and how often the master rendered a pillar. */
async function countingFleet(files: Record<string, string>) {
  const fleet = await Fleet.create({ files });
  const roots = [fleet.path('overlay'), fleet.path('states')];
  fleet.configureMaster({ log_level: 'debug', file_roots: { base: roots } });
  await fleet.startMaster();
  const minion = fleet.startMinion('web', { log_level: 'trace', grains: { out: fleet.path('out') } });
  await fleet.waitForUp(['web']);
  const apply = async (...args: string[]) => {
    const [asked, rendered] = [minion.stderr.length, fleet.master.stderr.length];
    const { web } = await fleet.salt('web', 'state.apply', ...args);
    return {
      web,
      failed: Array.isArray(web) ? web : Object.values(web).filter((state) => !state.result),
      requests: requestsIn(minion.stderr.slice(asked)),
      renders: count(fleet.master.stderr.slice(rendered), /Pillar render \d/g),
    };
  };
  return { fleet, apply };
}

const managed = (name: string, source: string) =>
  `{{ grains.out }}/${name}:\n  file.managed:\n    - source: ${source}\n    - template: jinja\n`;

test('a cold run makes a handful of requests, a warm one none, and each sees every change', async () => {
  const apps = Array.from({ length: 30 }, (_, index) => `app${index}`);
  const { fleet, apply } = await countingFleet({
    'pillar/top.sls': "base: {'*': [site]}",
    'pillar/site/init.sls': 'word: {{ "one" }}',
    'states/top.sls': `base: {'*': [${apps}, 'extra.*']}`,
    'states/extra/a.sls': 'a: test.nop',
    'states/common/map.jinja': '{% set port = 80 %}',
    ...Object.fromEntries(
      apps.flatMap((app) => [
        [
          `states/${app}/init.sls`,
          `{% from 'common/map.jinja' import port %}\n${managed(app, `salt://${app}/files/conf`)}`,
        ],
        [`states/${app}/files/conf`, 'old {{ pillar.word }}'],
      ]),
    ),
  });
  const cold = await apply();
  expect(cold.failed).toEqual([]);
  expect(cold.requests).toContain('files.nearby');
  expect(cold.requests.length, String(cold.requests)).toBeLessThanOrEqual(8);
  const warm = { failed: [], requests: [], renders: 0 };
  expect(await apply()).toMatchObject(warm);

  fleet.write({ 'states/app1/files/conf': 'new {{ pillar.word }}' });
  expect(await apply()).toMatchObject(warm);
  expect(fleet.read('out/app1')).toBe('new one');

  fleet.write({ 'overlay/app2/files/conf': 'shadow', 'pillar/site/init.sls': 'word: {{ "two" }}' });
  expect(await apply()).toMatchObject({ ...warm, renders: 1 });
  expect([fleet.read('out/app1'), fleet.read('out/app2')]).toEqual(['new two', 'shadow']);

  // Each of these three paths was missing in the run before.
  fleet.write({
    'states/app3.sls': 'three: test.nop',
    'states/extra/b.sls': 'b: test.nop',
    'pillar/site.sls': 'word: 3',
  });
  rmSync(fleet.path('states/app4/files/conf'));
  const changed = await apply();
  expect(Object.keys(changed.web)).toEqual(
    expect.arrayContaining(['test_|-three_|-three_|-nop', 'test_|-b_|-b_|-nop']),
  );
  expect(changed.failed).toMatchObject([{ name: fleet.path('out/app4') }]);
  expect(fleet.read('out/app1')).toBe('new 3');

  const call = await fleet.call('web', '-l', 'trace', 'state.apply', 'test=True');
  expect(call.stdout).toContain('app29');
  expect(requestsIn(call.stderr).length, call.stderr).toBeLessThanOrEqual(8);

  await fleet.master.kill();
  fleet.write({ 'states/app4/files/conf': 'back' });
  await fleet.startMaster();
  await fleet.waitForUp(['web']);
  expect(await apply()).toMatchObject({ failed: [], requests: ['pillar.compile', 'files.check'] });
  expect(fleet.read('out/app4')).toBe('back');
  expect(await apply()).toMatchObject(warm);
});

test('a ping and a run of file states start no process, and a command only its own', async () => {
  // Node then names each program that any of its threads starts.
  vi.stubEnv('NODE_DEBUG', 'child_process');
  onTestFinished(() => void vi.unstubAllEnvs());
  const started = (log: string) => log.match(/(?<=^ {2}file: ')[^']+/gm)?.map((path) => basename(path)) ?? [];
  const { fleet, apply } = await countingFleet({
    'pillar/top.sls': "base: {'*': [site]}",
    'pillar/site.sls': 'word: {{ grains.id }}',
    'states/app.sls': ['a', 'b', 'c'].map((name) => `${managed(name, 'salt://conf')}    - mode: '0640'\n`).join(''),
    'states/conf': '{{ pillar.word }}',
  });
  const { web } = fleet.minions;
  for (const _ of ['cold', 'warm']) expect((await apply('app')).failed).toEqual([]);
  expect(await fleet.salt('web', 'test.ping')).toEqual({ web: true });
  await fleet.salt('web', 'cmd.run', 'echo last-of-all', 'shell=/bin/sh');
  await expect.poll(() => web.stderr).toMatch(/CHILD_PROCESS.*last-of-all.*file: '/s);
  const local = await fleet.call('web', '--local', 'test.ping');
  expect(local.stdout).toContain('True');
  // Two shells are started once, and outlive the daemon: one removes temporary files, and one keeps the pipes.
  expect(started(web.stderr)).toEqual(['sh', 'sh', 'sh']);
  await fleet.salt('web', 'cmd.run', 'echo one-more', 'shell=/bin/sh');
  await expect.poll(() => web.stderr).toMatch(/CHILD_PROCESS.*one-more.*file: '/s);
  expect(started(web.stderr)).toHaveLength(4);
  expect(started(fleet.master.stderr + local.stderr)).toEqual([]);
});

test('a pillar that calls out is rendered once for each run, and holds up no other job', async () => {
  const { fleet, apply } = await countingFleet({
    'pillar/top.sls': "base: {'*': [site]}",
    'pillar/site.sls': 'word: {{ salt.grains.get("id") }}',
    'states/top.sls': "base: {'*': [app]}",
    'states/app.sls': managed('app', 'salt://conf'),
    'states/conf': '{{ pillar.word }}',
    'outside.txt': 'text',
  });
  expect(await apply()).toMatchObject({ failed: [], renders: 0 });
  for (const word of [
    '{{ salt["cmd.run"]("echo hi") }}',
    '{{ None | strftime("%s") }}',
    '{{ [[1, 2]] | map("random") | first }}',
    `{% include "${fleet.path('outside.txt')}" %}`,
  ]) {
    fleet.write({ 'pillar/site.sls': `word: ${word}` });
    for (const _ of [1, 2]) expect(await apply(), word).toMatchObject({ failed: [], requests: [], renders: 1 });
  }

  fleet.write({ 'pillar/site.sls': 'word: {{ nothing.here }}' });
  expect(await apply()).toMatchObject({
    failed: [expect.any(String), expect.stringContaining('site.sls')],
    renders: 1,
  });

  fleet.write({ 'pillar/site.sls': `word: slow{{ salt["cmd.shell"](${JSON.stringify(fleet.gate('pillar'))}) }}` });
  const slow = apply();
  await fleet.waitForStart('pillar');
  expect(await fleet.salt('web', 'test.ping')).toEqual({ web: true });
  fleet.release('pillar');
  expect((await slow).failed).toEqual([]);
  expect([fleet.read('out/app'), fleet.starts('pillar')]).toEqual(['slow', 1]);
});

test('a run that waited in the queue uses the files and the pillar of when it starts', async () => {
  const { fleet, apply } = await countingFleet({
    'pillar/top.sls': "base: {'*': [site]}",
    'pillar/site.sls': 'word: one',
    'states/app.sls': managed('app', 'salt://conf'),
    'states/conf': 'old {{ pillar.word }}',
  });
  fleet.write({ 'states/slow.sls': `slow: {cmd.run: [name: ${JSON.stringify(fleet.gate('slow'))}]}` });
  await apply('app');
  await fleet.submit('web', 'state.apply', 'slow');
  await fleet.waitForStart('slow');
  const queued = apply('app', 'queue=True');
  await expect.poll(async () => (await fleet.salt('web', 'saltutil.running')).web.length).toBe(2);
  fleet.write({ 'states/conf': 'new {{ pillar.word }}', 'pillar/site.sls': 'word: two' });
  fleet.release('slow');
  expect((await queued).failed).toEqual([]);
  expect(fleet.read('out/app')).toBe('new two');
});
