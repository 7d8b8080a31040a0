import { existsSync } from 'node:fs';
import { Dict, dict, toJs } from '@brine/value';
import { describe, expect, it } from 'vitest';
import { catalog } from './catalog.ts';
import { testContext } from './testing/context.ts';

/** Each SLS runs `touch ran` in another way. */
const WAYS = {
  state: 'a: {cmd.run: [name: "touch {{ opts.ran }}"]}',
  template: "{% do salt['cmd.run']('touch ' ~ opts.ran) %}\na: test.nop",
  dotted: "{% do salt.cmd.run('touch ' ~ opts.ran) %}\na: test.nop",
  unless: 'a: {test.nop: [unless: "touch {{ opts.ran }}"]}',
  onlyif: 'a: {test.nop: [onlyif: [{fun: cmd.run, args: ["touch {{ opts.ran }}"]}]]}',
  check_cmd: 'a: {test.nop: [check_cmd: ["touch {{ opts.ran }}"]]}',
  file_check: 'a: {file.managed: [name: "{{ opts.ran }}.conf", contents: x, check_cmd: "touch {{ opts.ran }}"]}',
  module: 'a: {module.run: [cmd.run: ["touch {{ opts.ran }}"]]}',
  find: '{% do salt.file.find(opts.ran[:-4], maxdepth=0, exec="touch " ~ opts.ran) %}\na: test.nop',
  slot: 'a: {test.configurable_test_state: [comment: "__slot__:salt:cmd.run(\'touch {{ opts.ran }}\')"]}',
  listen: 'a: test.succeed_with_changes\nb: {cmd.wait: [name: "touch {{ opts.ran }}", listen: [test: a]]}',
};

function minion(opts, more = {}) {
  const files = Object.fromEntries(Object.entries(WAYS).map(([name, text]) => [`states/${name}.sls`, text]));
  const { context, root } = testContext({ opts, files, ...more });
  const ran = `${root}/ran`;
  context.opts.set('ran', ran);
  const call = (fun, ...args) => context.call(fun, args).then(toJs, (error) => error.message);
  return { context, call, ran, hasRun: () => existsSync(ran) };
}
const shown = JSON.stringify;

describe.each(Object.keys(WAYS))('a command by way of %s', (way) => {
  it("runs whatever the command lists say, as it is the tree's", async () => {
    const { call, hasRun } = minion({ cmd_whitelist_glob: ['ls'] });
    await call('state.apply', way);
    expect(hasRun()).toBe(true);
  });

  it.each([
    { disable_modules: ['cmd'] },
    { disable_modules: ['cmdmod'] },
    { whitelist_modules: ['state', 'test', 'file', 'config'] },
  ])('fails under %j', async (opts) => {
    const { context, call, hasRun } = minion(opts);
    expect(shown(await call('state.apply', way))).toContain(`The option ${Object.keys(opts)[0]}`);
    expect([hasRun(), context.job.retcode > 0]).toEqual([false, true]);
  });

  it('is held to the command lists if the job brings it along', async () => {
    const { call, hasRun } = minion({ cmd_blacklist_glob: ['touch *'] });
    expect(shown(await call('state.template_str', WAYS[way]))).toContain('is not permitted');
    expect(hasRun()).toBe(false);
  });
});

it.each([
  (line) => ['state.single', ['cmd.run', line]],
  (line) => ['state.single', ['cmd.run', line], { pillar: { cmd_blacklist_glob: ['other'] } }],
  (line) => ['state.high', [{ a: { cmd: ['run', { name: line }] } }]],
  (line) => ['slsutil.renderer', [], { string: `{{ salt.cmd.run('${line}') }}` }],
  (line) => ['file.apply_template_on_contents', [`{{ salt.cmd.run('${line}') }}`, 'jinja']],
  (line) => ['cmd.run', [`echo {{ salt.cmd.run('${line}') }}`], { template: 'jinja' }],
])("a pillar's command list holds for %s", async (callOf) => {
  const { context, ran, hasRun } = minion({}, { pillar: { cmd_blacklist_glob: ['touch *'] } });
  const said = await context.call(...callOf(`touch ${ran}`)).then(toJs, (error) => error.message);
  expect([shown(said).includes('is not permitted'), hasRun()]).toEqual([true, false]);
});

it("Salt's file for another system's provider disables nothing here", async () => {
  const has = (files, name) => {
    const { context } = minion({ disable_modules: files });
    return Promise.all([
      context.functions.has(`${name}.version`, context),
      context.states.has(`${name}.installed`, context),
    ]);
  };
  expect(await has(['yumpkg', 'win_pkg'], 'pkg')).toEqual([true, true]);
  expect(await has(['aptpkg'], 'pkg')).toEqual([false, false]);
});

it('every built-in state is lost with its execution module, unless it needs none', async () => {
  const { context } = minion({ disable_modules: catalog.functions.moduleNames() });
  const left = [];
  for (const name of catalog.states.moduleNames()) {
    if (!(await context.states.module(name)).unavailable?.(context)?.includes('disable_modules')) left.push(name);
  }
  expect(left).toEqual(['loop', 'module', 'stateconf', 'test']);
});

it('a disabled module is not listed', async () => {
  const { call } = minion({ whitelist_modules: ['sys', 'test'] });
  expect(await call('sys.list_modules')).toEqual(['sys', 'test']);
  expect(await call('sys.list_functions', 'cmd')).toEqual([]);
});

it('disable_states leaves the execution module', async () => {
  const { call, hasRun } = minion({ disable_states: ['cmd', 'ini_manage'] });
  expect(shown(await call('state.apply', 'state'))).toContain("disable_states lists 'cmd'");
  expect(shown(await call('state.single', 'ini.options_present', '/none'))).toContain("lists 'ini_manage'");
  expect(hasRun()).toBe(false);
  expect(await call('cmd.run', 'echo yes')).toBe('yes');
});

it('global_state_conditions keeps a state and its reaction from a minion that matches none', async () => {
  const conditions = { cmd: ['G@os:Other', 'db*'], 'test.succeed_with_changes': ['G@os:Debian'] };
  const { call, hasRun } = minion({ global_state_conditions: conditions });
  const results = Object.values(await call('state.apply', 'listen'));
  expect(results.map(({ result }) => result).slice(0, 2)).toEqual([true, null]);
  expect(shown(await call('state.apply', 'state'))).toContain('Failed to meet global state conditions');
  expect(hasRun()).toBe(false);
});

it("lock_saltenv refuses a run another environment, and overrules a state's own", async () => {
  const files = {
    'states/f': 'base',
    'states/a.sls': '{{ opts.ran }}: {file.managed: [source: salt://f, saltenv: dev]}',
  };
  const { context, call, hasRun } = minion({ saltenv: 'base', lock_saltenv: true }, { files });
  for (const fun of ['state.apply', 'state.show_sls', 'state.sls_exists'])
    await expect(context.call(fun, ['a'], { saltenv: 'dev' })).rejects.toThrow('lock_saltenv is enabled');
  await call('state.apply', 'a');
  expect(hasRun()).toBe(true);
});

it('disable_renders holds for pipelines and for decrypting', async () => {
  const { context, call } = minion({ disable_renders: ['gpg', 'json'] });
  expect(shown(await call('state.template_str', '#!json\n{}'))).toContain('disable_renders forbids');
  const encrypted = await context.call('state.apply', ['state'], { pillar: { a: 'b' }, pillar_enc: 'gpg' });
  expect(shown(encrypted)).toContain('disable_renders lists it');
});

it('a disabled returner gets nothing', async () => {
  const { context, ran, hasRun } = minion({ disable_returners: ['rawfile_json'] });
  const delivery = { name: 'rawfile_json', kwargs: dict({ filename: ran }), result: new Dict() };
  await expect(catalog.sendToReturner(context, delivery)).rejects.toThrow('disable_returners');
  expect(hasRun()).toBe(false);
});
