import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { askPython, startShells } from './floors.ts';
import { milliseconds, until } from './measure.ts';
import {
  apply,
  call,
  checkStates,
  emptyOut,
  loop,
  MINION,
  type Scene,
  type StateRun,
  shell,
  type Workload,
} from './workload.ts';

const is = (expected: unknown) => (value: unknown) => assert.deepEqual(value, expected);
const has = (key: string) => (value: object) => assert(key in value, JSON.stringify(value).slice(0, 500));

const trivial = (count: number): StateRun => ({
  sls: loop(count, 's{{ n }}: {test.succeed_without_changes: [{% if n %}{require: [s{{ n // 2 }}]}{% endif %}]}'),
  states: count,
});

/** One file from a template, whose last line is `end`. */
const template = (text: string, end: string, files = {}): StateRun => ({
  sls: '@OUT@/made: {file.managed: [{source: salt://made.j2}, {template: jinja}]}',
  files: { 'made.j2': text, ...files },
  states: 1,
  check: ({ out }) => assert.equal(readFileSync(`${out}/made`, 'utf8').trimEnd().split('\n').at(-1), end),
});

const pythonCalls = (count: number): StateRun => ({
  first: ['saltutil.sync_modules'],
  floor: () => askPython(count),
  ...template(loop(count, "{{ salt['sums.double'](n) }}"), String(2 * (count - 1)), {
    '_modules/sums.py': 'def double(n):\n    return 2 * n\n',
  }),
});

const TEMPLATED: StateRun = {
  sls: loop(50, '@OUT@/{{ n }}: {file.managed: [{source: salt://a.j2}, {template: jinja}, {context: {n: {{ n }} }}]}'),
  files: { 'a.j2': '{% for name, user in pillar.team0.items() %}{{ name }} {{ user.uid + n }}\n{% endfor %}' },
  states: 50,
};

const CERTIFICATES = loop(
  10,
  `@OUT@/{{ n }}.key: {x509.private_key_managed: [{algo: ec}, {keysize: 256}]}
@OUT@/{{ n }}.crt: {x509.certificate_managed: [{signing_private_key: @OUT@/{{ n }}.key}, {CN: web{{ n }}}, {days_valid: 365}]}`,
);

const ORCHESTRATION = loop(
  3,
  `ping{{ n }}: {salt.function: [{name: test.ping}, {tgt: ${MINION}}]}
apply{{ n }}: {salt.state: [{tgt: ${MINION}}, {sls: main}, {saltenv: orchestrate}]}`,
);

async function orchestrate({ site, name }: Scene): Promise<number> {
  const { ms, result } = await site.timed('salt-run', 'master', 'state.orchestrate', 'steps', `saltenv=${name}`);
  checkStates(Object.values(result.data)[0], 6, undefined);
  return ms;
}

/** From the command that sets the entry off until the last state has acted. */
async function runScheduled({ site, name, out, round }: Scene): Promise<number> {
  const onMinion = (...words: string[]) => site.timed('salt', 'master', MINION, ...words);
  const entry = ['function=state.apply', 'job_args=[main]', `job_kwargs={saltenv: ${name}}`, 'days=1', 'maxrunning=9'];
  if (round === 0) await onMinion('schedule.add', name, ...entry, 'run_on_start=False');
  const ms = await milliseconds(async () => {
    await onMinion('schedule.run_job', name);
    await until('the scheduled run', () => existsSync(`${out}/done`), 60_000, 2);
  });
  await until('its end', async () => (await onMinion('saltutil.running')).result[MINION].length === 0);
  return ms;
}

/** A command on the master that prints `pattern`. */
const onMaster = (name: string, [program, ...words]: string[], pattern: RegExp): Workload => ({
  name,
  site: 'single',
  withoutJob: true,
  async measure({ site }) {
    const { ms, stdout } = await site.printed(program, 'master', ...words);
    assert.match(stdout, pattern);
    return ms;
  },
});

export const FEATURES: Workload[] = [
  apply('trivial-1', 'local', trivial(1)),
  apply('trivial-3000', 'local', trivial(3000)),
  apply('trivial-3000-salt', 'salt', trivial(3000)),
  apply('macros-100000', 'local', {
    ...template(`{% macro row(n) %}row {{ n }}{% endmacro %}${loop(100_000, '{{ row(n) }}')}`, 'row 99999'),
  }),
  apply('import-yaml', 'local', {
    ...template("{% import_yaml 'data.yaml' as data %}{{ data | yaml(False) }}\n{{ data | length }}", '2000', {
      'data.yaml': Array.from({ length: 2000 }, (_, n) => `user${n}:\n  uid: ${n}\n  groups: [a, b]\n`).join(''),
    }),
  }),
  apply('python-1', 'local', pythonCalls(1)),
  apply('python-5000', 'local', pythonCalls(5000)),
  apply('unless-200', 'local', {
    sls: loop(200, "c{{ n }}: {cmd.run: [{name: 'false'}, {unless: 'test -d /'}]}"),
    states: 200,
    floor: ({ out }) => startShells(200, 'test -d /', out),
  }),
  apply('commands-200', 'salt', {
    sls: loop(200, 'c{{ n }}: {cmd.run: [{name: uname}]}'),
    states: 200,
    changed: 200,
    floor: ({ out }) => startShells(200, 'uname', out),
  }),
  apply('packages', 'local', {
    sls: "{% for name in ['bash', 'coreutils', 'grep', 'sed', 'tar'] %}\n{{ name }}: pkg.installed\n{% endfor %}",
    states: 5,
    test: true,
  }),
  apply('services', 'local', { sls: loop(5, 'no-such-service-{{ n }}: service.dead'), states: 5, test: true }),
  apply('accounts', 'local', { sls: 'root: user.present\nsys: group.present', states: 2, test: true }),
  apply('x509', 'local', { sls: CERTIFICATES, states: 20, changed: 20, before: emptyOut }),
  apply('x509-unchanged', 'local', { sls: CERTIFICATES, states: 20 }),
  call('local-grains', 'local', ['grains.items'], has('osrelease')),
  call('local-cmd-run', 'local', ['cmd.run', 'uname'], is('Linux')),
  call('call-ping', 'salt-call', ['test.ping'], is(true), { withoutJob: true }),
  apply('call-templates-50', 'salt-call', { ...TEMPLATED, withoutJob: true }),
  apply('templates-50-paused', 'salt', { ...TEMPLATED, paused: true }),
  call('pillar-items', 'salt', ['pillar.items'], has('team9')),
  call('list-packages', 'salt', ['pkg.list_pkgs'], has('bash'), {
    floor: ({ out }) => void shell('dpkg-query -W', out),
  }),
  call('disk-usage-paused', 'salt', ['disk.usage'], has('/'), {
    paused: true,
    floor: ({ out }) => void shell('df -P', out),
  }),
  call('mine-send', 'salt', ['mine.send', 'grains.items'], is(true)),
  call('mine-get', 'salt', ['mine.get', '*', 'test.ping'], is({ [MINION]: true })),
  call('api-ping', 'api', ['test.ping'], is(true)),
  apply('api-templates-50', 'api', TEMPLATED),
  {
    name: 'schedule',
    site: 'single',
    files: { 'main.sls': `${trivial(50).sls}@OUT@/done: {file.managed: [{contents: done}]}` },
    before: emptyOut,
    measure: runScheduled,
  },
  {
    name: 'orchestrate',
    site: 'single',
    files: { 'steps.sls': ORCHESTRATION, 'main.sls': trivial(10).sls },
    measure: orchestrate,
  },
  onMaster('list-keys', ['salt-key', '-L'], /web0/),
  onMaster('list-jobs', ['salt-run', 'jobs.list_jobs'], /test\.ping/),
  onMaster('manage-up', ['salt-run', 'manage.up'], /web0/),
];
