// Plants secrets of each origin and shape in a tree, in each encoding, and looks for them wherever they must not be.
// BRINE_SECRETS_SEED picks other secrets and other places.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { generateSecretKey, publicKeyOf, seal } from '@brine/crypto/sealed';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Fleet } from '../support/fleet.ts';
import { listenTo, pem } from '../support/secrets.ts';

const seed = Number(process.env.BRINE_SECRETS_SEED ?? 14);
const base64 = (bytes) => Buffer.from(bytes).toString('base64');
const sample = (arbitrary, count, offset) =>
  fc.sample(arbitrary, { seed: seed + offset, numRuns: count, unbiased: true });

/** Letters and digits, which every encoding but base64 leaves as they are. */
const cores = sample(
  fc.string({ unit: fc.constantFrom(...'bcdfghkmnpqrstvwxzBCDFGHKMNPQRSTVWXZ23456789'), minLength: 24, maxLength: 24 }),
  20,
  0,
);
const odd = sample(fc.string({ unit: fc.constantFrom(...'"\'\\ $&<%+/=é#:'), minLength: 1, maxLength: 3 }), 20, 1);
const awkward = (at) => `${cores[at].slice(0, 12)}${odd[at]}${cores[at].slice(12)}`;

/** How a template reaches each secret. */
const SECRETS = {
  named: 'pillar.api_key',
  nested: 'pillar.db.password',
  listed: 'pillar.tokens[0]',
  optional: 'pillar.dsn',
  decrypted: 'pillar.sealed',
  sdb: "salt['sdb.get']('sdb://store/entry')",
  typed: "pillar.get('deploy_token', '')",
  hash: 'pillar.users.bob',
  url: 'pillar.address',
  key: 'pillar.ssl.key',
};
const ENCODINGS = [
  'string',
  'json',
  'tojson',
  'yaml_dquote',
  'yaml_squote',
  'yaml_encode',
  'urlencode',
  'quote',
  'base64_encode',
  'e',
];

/** Each secret in each encoding, among open values. */
const FILE = Object.entries(SECRETS)
  .flatMap(([name, value]) =>
    ENCODINGS.map(
      (filter) => `open_${name}_${filter} = {{ pillar.open }}\n${name}_${filter} = {{ ${value} | ${filter} }}`,
    ),
  )
  .join('\n');

const [order] = sample(fc.shuffledSubarray(ENCODINGS, { minLength: ENCODINGS.length }), 1, 2);
const STATES = Object.entries(SECRETS).map(
  ([name, value], at) => `
{% set command = 'echo {} ' ~ (${value} | ${order[at]} | string | quote) ~ ' ' ~ pillar.open ~ ' | tee /dev/stderr; exit ${at % 2}' %}
{% do salt['log.warning'](${value} | ${order.at(-at)} | string) %}
${name}: {cmd.run: [name: {{ command | json }}, fire_event: ${name}]}
{{ ('id ' ~ ${value}) | json }}: test.fail_without_changes`,
);

/** Any twelve letters of a secret, as they are or in base64, give it away. */
function tracesOf(text) {
  return text
    .match(/[A-Za-z\d]{12}/g)
    .flatMap((piece) => [piece, ...[0, 1, 2].map((skipped) => base64(piece.slice(skipped)).slice(0, 12))]);
}

function filesUnder(folder) {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return entries.map(({ parentPath, name }) => join(parentPath, name));
}

function processList() {
  const read = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, 'utf8');
    } catch {
      return '';
    }
  };
  return readdirSync('/proc').map(read).join('\n');
}

test(`no planted secret is found, and all else arrives unchanged (seed ${seed})`, async () => {
  const key = generateSecretKey();
  const [oldKey, newKey] = [pem(cores[9]), pem(cores[10])];
  const pillarOf = (from, open, privateKey) => ({
    'pillar/data.sls': `#!yaml|nacl\n${JSON.stringify({
      api_key: awkward(from),
      db: { password: awkward(from + 1), password_encryption: 'scram-sha-256' },
      tokens: [awkward(from + 2)],
      dsn: awkward(from + 3),
      sealed: `NACL[${base64(seal(Buffer.from(awkward(from + 4)), publicKeyOf(key)))}]`,
      users: { bob: `$6$salt$${cores[from + 5]}` },
      address: `https://bob:${cores[from + 6]}@example.com/`,
      ssl: { key: privateKey },
      whole: `${awkward(from + 7)}\nthe second line\n`,
      open,
    })}`,
    'sdb.yaml': JSON.stringify({ entry: awkward(from + 8) }),
  });
  const fleet = await Fleet.start({
    master: { log_level: 'trace', secret_keys: ['dsn'], 'nacl.config': { sk: base64(key) }, state_events: true },
    files: {
      'tmp/.keep': '',
      'pillar/top.sls': "base: {'*': [data]}",
      'states/top.sls': "base: {'*': [all]}",
      'states/conf': `${FILE}\n`,
      'states/all.sls': `
conf: {file.managed: [name: @ROOT@/out/conf, source: salt://conf, template: jinja]}
whole: {file.managed: [name: @ROOT@/out/whole, contents_pillar: whole]}
cat @ROOT@/out/whole: cmd.run
${STATES.join('')}`,
      ...Object.fromEntries(
        Object.entries(SECRETS).map(([name, value]) => [`states/bad_${name}.sls`, `a: {{ ${value} | json }} : [`]),
      ),
      'states/orchestrate.sls': 'all: {salt.state: [tgt: web1, sls: all]}',
      ...pillarOf(0, 'open-value-4', oldKey),
    },
  });
  fleet.write({
    'states/script': `#!/bin/sh\n# {{ pillar.api_key | json }}\n${fleet.gate('script')}\n`,
    'states/slow.sls': `
first: {cmd.run: [name: {{ ('echo ' ~ (${SECRETS.sdb} | quote)) | json }}]}
script: {cmd.script: [source: salt://script, template: jinja, parallel: True]}
command: {cmd.run: [name: {{ ('echo ' ~ (pillar.api_key | quote) ~ '; ' ~ ${JSON.stringify(fleet.gate('command'))}) | json }}]}`,
  });
  fleet.configureMinion('web1', {
    log_level: 'trace',
    store: { driver: 'yaml', files: ['@ROOT@/sdb.yaml'] },
    'rawfile_json.filename': '@ROOT@/out/returned',
  });
  const minions = [];
  const startMinion = () => {
    minions.push(fleet.spawn(['salt-minion', '-c', 'web1'], { env: { TMPDIR: fleet.path('tmp') } }));
    return fleet.waitForUp(['web1']);
  };
  await startMinion();
  const events = await listenTo(fleet);
  const views = {};
  const typed = `pillar=${JSON.stringify({ deploy_token: awkward(9), version: 'version-7' })}`;
  const apply = async (name, ...args) => {
    const { web1 } = await fleet.salt('--return=rawfile_json', 'web1', 'state.apply', ...args);
    // The operator who asked gets a state's name and a command's output as they are.
    views[name] = JSON.stringify(
      Array.isArray(web1) ? web1 : Object.values(web1).map(({ comment, changes }) => [comment, changes.diff]),
    );
    return Object.values(web1);
  };

  await apply('first run', 'all', typed);
  expect(fleet.read('out/conf')).toContain(`named_string = ${awkward(0)}\n`);
  fleet.write(pillarOf(11, 'open-value-8', newKey));
  const [dry] = await apply('dry run', 'all', typed, 'test=True');
  const [real] = await apply('second run', 'all', typed);
  expect(fleet.read('out/conf')).toContain(`sdb_string = ${awkward(19)}\n`);
  for (const { changes } of [dry, real]) {
    expect(changes.diff.match(/^-open_\w+ = open-value-4$/gm)).toHaveLength(100);
    expect(changes.diff.match(/^\+open_\w+ = open-value-8$/gm)).toHaveLength(100);
  }
  for (const name of Object.keys(SECRETS)) await apply(`error with ${name}`, `bad_${name}`, typed);
  await fleet.run('salt-run', 'state.orchestrate', 'orchestrate');
  views.drift = (await fleet.run('salt-run', 'drift.report', 'fresh=True')).stdout;

  for (const [round, kill] of [
    (jid) => fleet.run('brine', 'job', 'kill', jid),
    () => minions[0].kill().then(startMinion),
  ].entries()) {
    const jid = await fleet.submit('web1', 'state.apply', 'slow');
    await Promise.all(['script', 'command'].map((gate) => fleet.waitForStart(gate, round + 1)));
    views[`processes ${round}`] = processList();
    views[`running ${round}`] = JSON.stringify(await fleet.salt('web1', 'saltutil.running'));
    await kill(jid);
    await expect.poll(async () => (await fleet.states(jid)).web1).toMatch(/returned|lost/);
  }

  views.events = JSON.stringify(await events.flush());
  views.history = JSON.stringify(await fleet.runner('jobs.list_jobs'));
  views.why = (await fleet.run('brine', 'why', 'web1', '--execute')).stdout;
  views.returner = fleet.read('out/returned');
  views.logs = [fleet.master, ...minions].map(({ stderr }) => stderr).join('');
  for (const path of ['master', 'web1', 'tmp'].flatMap((name) => filesUnder(fleet.path(name)))) {
    if (existsSync(path)) views[path] = readFileSync(path, 'latin1');
  }
  const traces = tracesOf([...cores, oldKey, newKey].join(' '));
  const leaks = Object.entries(views).flatMap(([name, text]) => {
    const at = traces.map((trace) => text.indexOf(trace)).find((index) => index >= 0);
    return at === undefined ? [] : `${name}: ${text.slice(Math.max(0, at - 150), at + 50)}`;
  });
  expect(leaks).toEqual([]);
  for (const name of ['events', 'returner', 'logs', 'second run', 'drift'])
    expect(views[name], name).toContain('open-value-8');
  expect(views.history).toContain('version-7');
}, 300_000);
