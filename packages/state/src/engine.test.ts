import { dict, toJs } from '@brine/value';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { minionWith, outline, states } from './testing/tree.ts';

const HERE = "cwd: '{{ opts.cachedir }}'";

describe('requisites', () => {
  it.each<[string[], string]>([
    [['a same require: [b]', 'c same', 'b same'], 'b a c'],
    [['a same', 'b same onchanges: [d]', 'c same onfail: [d], order: 1', 'd same'], 'd c a b'],
    [['a fails', 'b changes require: [a]', 'c changes require: [b]', 'd changes onfail: [c]'], 'a! b! c! d+'],
    [['a fails', 'b same', 'c changes require_any: [a, b]', 'd changes require_any: [a]'], 'a! b c+ d!'],
    [['a fails', 'b same', 'c changes onfail_any: [a, b]', 'd changes onfail_all: [a, b]'], 'a! b c+ d'],
    [['a changes', 'b fails', 'c changes onchanges_any: [a, b]', 'd changes onchanges: [a, b]'], 'a+ b! c+ d!'],
    [['a same', 'b same watch: [a]', 'c changes watch_in: [test: d]', 'd same'], 'a b c+ d+'],
    [['a changes', 'b changes prereq: [a]'], 'b+ a+'],
    [['a same', 'b changes prereq: [a]'], 'b a'],
    [['a changes', 'b fails prereq: [a]'], 'b! a!'],
    [['a changes require: [b]', 'b changes prereq: [a]'], 'b+ a+'],
    [['a changes prereq: [b]', 'b changes prereq: [c]', 'c changes'], 'a+ b+ c+'],
    [['a changes prereq: [b]', 'b changes prereq: [c]', 'c same'], 'a b c'],
    [['a changes', 'b cmd.wait name: "true", watch: [a]', 'c changes prereq: [b]'], 'a+ c+ b+'],
    [['a changes prereq: [b, c]', 'b changes', 'c changes require: [b]'], 'a+ b+ c+'],
    [['a changes prereq: [c, b]', 'b changes', 'c changes require: [b]'], 'a+ b+ c+'],
    [['c changes require: [b]', 'b changes', 'a changes prereq: [b, c]'], 'a+ b+ c+'],
    [['a changes prereq: [b, d]', 'b same', 'c same require: [b]', 'd changes require: [c]'], 'a+ b c d+'],
    [['a changes prereq: [b, c]', 'b same', 'c changes onchanges: [b]'], 'a b c'],
    [['a changes prereq: [c]', 'b changes prereq: [c], require: [a]', 'c changes require: [b]'], 'a+ b+ c+'],
    [['a changes prereq: [b]', 'b changes require: [c]', 'c fails'], 'c! b! a!'],
    [['a fails', 'b changes require: [a], prereq: [c]', 'c same'], 'a! b! c'],
    [['a same require: [b, c]', 'b fails failhard: true', 'c same'], 'b!'],
    [['a changes onfail_all: [b]', 'b fails'], 'b! a+'],
    [['a changes onfail: , watch_any: , listen: '], 'a+'],
    [['a fails', 'b changes onfail: [test.fail_without_changes: a]'], 'a! b+'],
    [['a same listen: [b, c]', 'b changes', 'c changes', 'd same listen: [a]'], 'a b+ c+ d listener_a+'],
    [['a same listen: [nothing]'], 'a listen_nothing!'],
    [['a same listen: [b]', 'b changes', 'c fails failhard: true', 'd same'], 'a b+ c! listener_a+'],
    [['a same require_in: [test: y]', 'b same names: [x, y], order: 1'], 'a b b'],
    [['x1 same', 'x2 same', 'a same require_in: [test: "x*"]'], 'a x1 x2'],
    [['a same name: "[x]"', 'b same require: [test: "[x]"]'], 'a b'],
  ])('%j', async (lines, expected) => expect(outline(await minionWith(states(...lines)).apply())).toBe(expected));

  it('carries a dry run through every requisite, and does not fail hard in it', async () => {
    const sls = states(
      'a changes',
      'b changes onchanges: [a]',
      'c changes prereq: [b]',
      'd fails failhard: true',
      'e same',
    );
    expect(outline(await minionWith(sls).apply({ test: true }))).toBe('a? c? b? d! e');
  });

  it('says why the target of a prereq would fail', async () => {
    const [first] = await minionWith(states('a same prereq: [b]', 'b cmd.run umask: 9')).apply();
    expect(first?.comment).toContain('cmd: b would fail: Invalid umask');
  });

  it('lets a handler with onfail_stop: False make a failure good', async () => {
    const { apply, context } = minionWith(states('a fails', 'b same onfail: [a], onfail_stop: false'));
    await apply();
    expect(context.job.retcode).toBe(0);
  });

  it('fails two states with a prereq on each other', async () => {
    const { apply } = minionWith(states('a changes prereq: [b]', 'b changes prereq: [a]'));
    const ran = await apply();
    expect(outline(ran)).toBe('b! a!');
    expect(ran[0]?.comment).toContain('Recursive requisite found: test: a -> test: b -> test: a');
  });

  it.each([
    ['require', 'x+'],
    ['require_any', 'x+'],
    ['require_in', 'x+'],
    ['watch', 'x+'],
    ['listen', 'x+'],
    ['onchanges', 'x'],
    ['onfail', 'x'],
    ['onfail_all', 'x'],
    ['prereq', 'x'],
  ])('takes an SLS without states, under %s, for one that changed nothing', async (requisite, expected) => {
    const files = { 'states/none.sls': '{% if false %}y: test.nop{% endif %}', 'states/gone.sls': 'y: test.nop' };
    const state = states(`x changes ${requisite}: [sls: none, sls: gone]`);
    const { apply, logged } = minionWith(`include: [none, gone]\nexclude: [id: y]\n${state}`, { files });
    expect(outline(await apply())).toBe(expected);
    expect(JSON.stringify(logged)).not.toContain('does not exist');
  });

  it('takes an SLS that only includes for what it includes, whoever included that first', async () => {
    const files = { 'states/meta.sls': 'include: [lib]', 'states/lib.sls': states('y fails order: last') };
    const { apply } = minionWith(`include: [lib, meta]\n${states('x changes require: [sls: meta]')}`, { files });
    expect(outline(await apply())).toBe('y! x!');
  });

  it('passes over a require that is indented too little, with a warning', async () => {
    const [state] = await minionWith('a:\n  test.nop: []\n  require: [test: b]').apply();
    expect(state).toMatchObject({ result: true, warnings: [expect.stringContaining("'require' has no effect")] });
  });

  it('predicts along a chain of 5,000 that waits for the state with the prereq', async () => {
    const chain = Array.from({ length: 5000 }, (_, n) => [`s${n + 1}`, { test: ['nop', { require: [`s${n}`] }] }]);
    const ends = { stop: { test: ['nop', { prereq: ['s5000', 's0'] }] }, s0: 'test.succeed_with_changes' };
    const results = await minionWith('').context.call('state.high', [dict({ ...Object.fromEntries(chain), ...ends })]);
    const tags = [...(results as Map<string, unknown>).keys()];
    expect([tags.length, tags[0]]).toEqual([5002, 'test_|-stop_|-stop_|-nop']);
  });

  it('follows a chain of 10,000 requisites', async () => {
    const chain = Array.from({ length: 10_000 }, (_, n) => [`s${n}`, { test: ['nop', { require: [`s${n + 1}`] }] }]);
    const high = dict({ ...Object.fromEntries(chain), s10000: 'test.nop' });
    const results = await minionWith('').context.call('state.high', [high]);
    expect([...(results as Map<string, unknown>).keys()].at(-1)).toBe('test_|-s0_|-s0_|-nop');
  });
});

describe('global arguments', () => {
  it.each<[string, string]>([
    ['changes unless: ["true", "false"]', 'a+'],
    ['changes onlyif: false', 'a'],
    ['changes unless: [{fun: cmd.run, args: ["sh -c \'echo x; exit 1\'"]}]', 'a+'],
    ['changes unless: [{args: []}]', 'a!'],
    ['changes unless: [{}], onlyif: [{}]', 'a+'],
    ['changes creates: [/, /no/such/file]', 'a+'],
    ['cmd.run name: "true", unless: "test $A = 1", env: {A: 1}', 'a'],
    ['cmd.run name: "true", unless: "test $A = 1", env: {A: 1}, cmd_opts_exclude: env', 'a+'],
    ['cmd.run name: "true", onlyif: "true", cwd: /no/such/folder', 'a'],
    ['cmd.run name: "true", unless: "true", cwd: /no/such/folder', 'a'],
    ['cmd.run name: "true", unless: "false", cwd: "", umask: ""', 'a+'],
    ['cmd.run name: "true", runas: false, cwd: "", env: false, timeout: "", template: false, log_callback: x', 'a+'],
    ['test.nop unless: "true", shell: /usr/sbin/nologin, env: base', 'a'],
    ['fails check_cmd: "true"', 'a'],
    ['same onlyif: "test $(umask) = 0077", umask: "077", check_cmd: "test $(umask) = 0077"', 'a'],
    ['same provider: aptpkg', 'a'],
    ['same provider: [cmd: cmdmod]', 'a'],
    ['same provider: pip', 'a!'],
    ['changes beacon: true', 'a+ beacon_a!'],
    ['same retry: {attempts: many, interval: ""}', 'a'],
    ['same aggregate: true, reload_modules: true', 'a'],
  ])('%s', async (line, expected) => expect(outline(await minionWith(states(`a ${line}`)).apply())).toBe(expected));

  it('skips a command whose cwd is gone, unless an earlier state of a dry run may make it', async () => {
    const build = 'b cmd.run name: make, unless: "true", cwd: /no/such/folder';
    const converged = await minionWith(states('a same', build)).apply({ test: true });
    expect(converged[1]).toMatchObject({ result: true, warnings: [expect.stringContaining('/no/such/folder')] });
    expect(outline(await minionWith(states('a changes', build)).apply({ test: true }))).toBe('a? b?');
  });

  it('runs parallel states at the same time, and waits for them where they are required', async () => {
    const meet = (own: string, other: string): string =>
      `${own} cmd.run name: "touch ${own}; until [ -e ${other} ]; do sleep 0.01; done; touch ${own}2", ${HERE}, parallel: true`;
    const sls = states(meet('a', 'b'), meet('b', 'a'), `c cmd.run name: ls a2 b2, ${HERE}, require: [a, b]`);
    expect(outline(await minionWith(sls).apply())).toBe('a+ b+ c+');
  });

  it('starts a later parallel state while an earlier one waits, but no state that is not parallel', async () => {
    const sls = states(
      `a cmd.run name: "until [ -e c ]; do sleep 0.01; done; touch a", ${HERE}, parallel: true`,
      'b changes require: [a], parallel: true',
      `c cmd.run name: touch c, ${HERE}, parallel: true`,
      `d cmd.run name: ls a, ${HERE}`,
    );
    expect(outline(await minionWith(sls).apply())).toBe('a+ c+ b+ d+');
  });

  it('runs no more parallel states at once than state_max_parallel', async () => {
    const alone = (id: string): string =>
      `${id} cmd.run name: "mkdir held && sleep 0.05 && rmdir held", ${HERE}, parallel: true`;
    const { apply } = minionWith(states(alone('a'), alone('b'), alone('c')), { opts: { state_max_parallel: 1 } });
    expect(outline(await apply())).toBe('a+ b+ c+');
  });

  it('reports each attempt of a retry', async () => {
    const [state] = await minionWith(states('a fails retry: {attempts: 3, interval: 0, atempts: 1}')).apply();
    expect(state?.comment.match(/Attempt \d/g)).toEqual(['Attempt 1', 'Attempt 2']);
    expect(state?.warnings).toEqual(["retry has no argument 'atempts'. Did you mean 'attempts'?"]);
  });

  it('fills slots just before the state runs', async () => {
    const slot = `'__slot__:salt:cmd.run_all("cat {{ opts.cachedir }}/f", rstrip=True).stdout ~ /b'`;
    const sls = states(
      `a cmd.run name: echo x > f, ${HERE}`,
      `b same name: ${slot}`,
      'c same name: "__slot__:salt:oops"',
    );
    expect(await minionWith(sls).apply()).toMatchObject([{}, { name: 'x/b' }, { result: false }]);
  });

  it.each([
    ['same coment: x', "test.succeed_without_changes has no argument 'coment'. Did you mean 'comment'?"],
    ['same requires: []', "test.succeed_without_changes has no argument 'requires'. Did you mean 'require'?"],
    [
      'test.nop onlyIf: x, colour: red',
      "'onlyIf' is not one of the arguments of test.nop itself. Did you mean 'onlyif'?",
    ],
  ])('warns of %s', async (line, warning) => {
    expect(await minionWith(states(`a ${line}`)).apply()).toMatchObject([{ result: true, warnings: [warning] }]);
  });

  it('reloads the grains for the states that follow', async () => {
    const refreshGrains = vi.fn(async () => dict({ late: 1 }));
    const sls = states('a grains.exists name: late, reload_grains: true', 'b grains.exists name: late');
    expect(outline(await minionWith(sls, { agent: { refreshGrains } }).apply())).toBe('a! b');
    expect(refreshGrains).toHaveBeenCalledOnce();
  });

  it('reloads the pillar for the states that follow', async () => {
    let renders = 0;
    const freshPillar = async () => ({ data: dict(renders++ > 0 ? { late: 1 } : {}), secrets: [] });
    const sls = states('a test.check_pillar present: late, reload_pillar: true', 'b test.check_pillar present: late');
    expect(outline(await minionWith(sls, { agent: { freshPillar } }).apply())).toBe('a! b');
  });
});

describe('a run', () => {
  it('is dry under state.test', async () => {
    const { call } = minionWith(states('a changes'));
    expect(Object.values((await call('state.test', ['a'])) as object)).toMatchObject([{ result: null }]);
  });

  it.each([{ Test: true }, { TEST: 'yes' }, { test: '' }, { test: 0 }])('is dry under %j', async (keywords) => {
    expect(outline(await minionWith(states('a changes')).apply(keywords))).toBe('a?');
  });

  it('takes cache, force and an empty pillar', async () => {
    expect(outline(await minionWith(states('a changes')).apply({ cache: true, force: true, pillar: '' }))).toBe('a+');
  });

  it('shows and logs nothing that a state with no_log did', async () => {
    const { apply, logged } = minionWith('a: {cmd.run: [name: echo $((6 * 7))nd; false, no_log: true]}');
    const [state] = await apply();
    expect(state).toMatchObject({ result: false, comment: '**********', changes: { stdout: '**********' } });
    expect(JSON.stringify(logged)).not.toContain('42nd');
  });

  it('masks secrets in comments, progress and the log, and names those of an event to the master', async () => {
    const seen: unknown[] = [];
    const fired: unknown[] = [];
    const note = async (...data: unknown[]) => void seen.push(data);
    const { apply, logged } = minionWith('echo {{ pillar.password }}; false:\n  cmd.run: [fire_event: true]', {
      pillar: { password: 'swordfish' },
      agent: { reportProgress: note, fireEvent: async (tag, _, secrets) => fired.push([tag, secrets]) > 0 },
    });
    const [state] = await apply();
    expect(state?.changes.stdout).toBe('swordfish');
    expect(seen).toHaveLength(1);
    expect(fired).toEqual([[expect.stringContaining('echo swordfish'), ['swordfish']]]);
    expect(JSON.stringify([seen, logged, state?.comment])).not.toContain('swordfish');
  });

  it('hears of a kill between states that never wait', async () => {
    const killer = new AbortController();
    const clock = vi.spyOn(performance, 'now').mockReturnValue(0);
    onTestFinished(() => clock.mockRestore());
    const reportProgress = async (step: string) => {
      if (!step.endsWith(' a')) return;
      clock.mockReturnValue(1000);
      process.nextTick(() => killer.abort());
    };
    const { context } = minionWith(states('a changes', 'b changes', 'c changes'), { agent: { reportProgress } });
    const results = toJs(await context.derive({ signal: killer.signal }).call('state.apply', ['a']));
    expect(outline(Object.values(results as object))).toBe('a+ b!');
  });

  it('stops when its job is killed, and says so', async () => {
    const killer = new AbortController();
    const reportProgress = async (step: string) => void (step.endsWith(' b') && killer.abort());
    const { context } = minionWith(states('a changes', 'b changes', 'c changes'), { agent: { reportProgress } });
    const results = toJs(await context.derive({ signal: killer.signal }).call('state.apply', ['a']));
    expect(outline(Object.values(results as object))).toBe('a+ b!');
    expect(context.job.retcode).toBe(2);
  });

  it.each([
    [{ grains: { state_runs_disabled: ['cmd.*'] } }, 'b+ a!'],
    [{ opts: { disabled_requisites: ['require'] } }, 'a+ b+'],
    [{ pillar: { test: true } }, 'b? a?'],
  ])('follows the settings %j', async (setup, expected) => {
    const sls = states('a cmd.run name: "true", require: [b]', 'b changes');
    const ran = outline(await minionWith(sls, setup).apply());
    expect(ran).toBe(expected);
  });

  it('leaves the options of its job as they were', async () => {
    const { apply, context } = minionWith(states('a changes'));
    await apply({ test: true });
    expect(context.opts.has('test')).toBe(false);
  });
});

it.each([
  'cmd.wait name: echo hi',
  'cmd.watch name: echo hi',
  'cmd.wait_script name: "salt://hi.sh"',
  'module.wait test.echo: [hi]',
  'module.watch test.echo: [hi]',
])('%s acts only on a change, which a dry run predicts', async (line) => {
  const sls = states('a changes', 'b same', `c ${line}, watch: [a]`, `d ${line}, watch: [b]`);
  const { apply } = minionWith(sls, { files: { 'states/hi.sh': '#!/bin/sh\necho hi' } });
  expect(outline(await apply({ test: true }))).toBe('a? b c? d');
  expect(outline(await apply())).toBe('a+ b c+ d');
});

describe('module states', () => {
  it.each<[string, object]>([
    ['test.echo: [x], "test.echo:2": [text: y]', { changes: { 'test.echo': 'x', 'test.echo:2': 'y' } }],
    ['test.false: []', { result: false }],
    ['cmd.run: ["echo $A"]', { changes: { 'cmd.run': '$A' } }],
    ['state.apply: [absent]', { result: false }],
    ['slsutil.merge: [obj_a: {step: {result: false}}, obj_b: {}]', { result: false }],
    ['test.echo: [x], returner: nosuch', { result: true, warnings: [expect.stringContaining('no such returner')] }],
    ['test.nosuch: []', { result: false }],
    [
      'name: test.arg, args: [1], kwargs: {b: 2}, m_name: c',
      { changes: { ret: { args: [1], kwargs: { b: 2, name: 'c' } } } },
    ],
    ['name: test.echo, text: x, txet: y', { result: true, warnings: [expect.stringContaining("Did you mean 'text'")] }],
    ['name: test.echo', { result: false, comment: "test.echo needs the argument 'text'" }],
    ['name: cmd.run_all, cmd: "false"', { result: false }],
  ])('module.run with %s', async (line, expected) => {
    expect(await minionWith(states(`a module.run ${line}`)).apply()).toMatchObject([expected]);
  });
});
