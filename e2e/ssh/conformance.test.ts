// The masterless cases on states, with a `salt-call` that is salt-ssh. BRINE_SSH_CASES=all runs all, and not a sample.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, test } from 'vitest';
import { type Case, comparable, parseCases } from '../conformance/cases.ts';
import { describeInSandbox } from '../support/sandbox.ts';
import { SSH_NEEDS, startSshdInside } from '../support/ssh-host.ts';

const FOLDER = join(import.meta.dirname, '../conformance');
const SAMPLE_EVERY = 40;
const ID = 'web1.example.com';
/** Flags that only salt-call has. */
const OWN_FLAGS = /salt-call.* (--local|-c|--file-root|--saltfile|--no-such-option)\b/;

const SALT_CALL = `#!/bin/bash
set -o pipefail
for word; do shift; [ "$word" = --retcode-passthrough ] || set -- "$@" "$word"; done
salt-ssh ${ID} "$@" | sed -E '1,2s/^([{ ]*["'"'"']?)${ID}/\\1local/; s/^Summary for ${ID}/Summary for local/'
`;

const isOnStates = ({ files, steps }: Case) =>
  !files.fleet &&
  // A host has no tree on its own disk.
  !Object.values(files).some((text) => text.includes('opts.file_roots')) &&
  steps.some(({ command }) => /salt-call.* state\./.test(command)) &&
  !steps.some(({ command }) => OWN_FLAGS.test(command));

const cases = readdirSync(FOLDER)
  .filter((name) => name.endsWith('.cases'))
  .flatMap((name) => parseCases(readFileSync(join(FOLDER, name), 'utf8')))
  .filter(isOnStates)
  .filter((_, index) => process.env.BRINE_SSH_CASES === 'all' || index % SAMPLE_EVERY === 0);

describeInSandbox('the cases on states, through salt-ssh', SSH_NEEDS, (box) => {
  beforeAll(async () => {
    await startSshdInside(box);
    await box.write('/opt/shim/salt-call', SALT_CALL, '755');
    await box.sh("echo 'first: {host: 127.0.0.1, thin_dir: /srv/thin}' >/etc/salt/roster; salt-ssh first test.ping");
  });

  for (const [index, { name, files, steps }] of cases.entries()) {
    test.concurrent(name, async ({ expect }) => {
      const root = `/tmp/case-${index}`;
      const all = {
        ...files,
        'etc/minion.d/0.conf': 'enable_fqdns_grains: False',
        'etc/master': `root_dir: @ROOT@/run\nfile_roots: {base: ['@ROOT@/states']}\npillar_roots: {base: ['@ROOT@/pillar']}\ninclude: minion.d/*.conf\n`,
        'etc/roster': JSON.stringify({ [ID]: { host: '127.0.0.1', thin_dir: '@ROOT@/thin' } }),
      };
      const writes = Object.entries(all).map(([path, text]) => {
        const encoded = Buffer.from(text.replaceAll('@ROOT@', root)).toString('base64');
        return `mkdir -p "$(dirname '${path}')"; base64 -d >'${path}' <<<'${encoded}'`;
      });
      // The case's minion options and grains are the host's.
      const setUp = `set -e; mkdir -p ${root}/{states,pillar,out,thin,etc/minion.d}; cd ${root}; mkdir -m 700 thin/data-0
        ln -s /srv/thin/agent-* thin; ln -s ${root}/etc/{minion.d,grains} thin/data-0`;
      expect(await box.exec(['bash'], [setUp, ...writes].join('\n'))).toMatchObject({ code: 0 });
      for (const { command, loose, out, mentions, code } of steps) {
        const environment = `export HOME=${root} SALT_CONFIG_DIR=${root}/etc PATH=/opt/shim:$PATH TZ=UTC`;
        const ran = await box.run(`cd ${root}; umask 022; ${environment}; ${command.replaceAll('@ROOT@', root)}`);
        const [stdout, stderr] = [ran.stdout, ran.stderr].map((text) => text.replaceAll(root, '@ROOT@'));
        const context = `$ ${command}\n${stderr}`;
        if (!loose) expect(comparable(command, stdout), context).toBe(comparable(command, out.join('\n')));
        // salt-ssh has one code for all failures.
        expect(ran.code === 0, `${context}${stdout}`).toBe(code === 0);
        for (const text of mentions) expect(`${stdout}${stderr}`.toLowerCase(), context).toContain(text.toLowerCase());
      }
    });
  }
});
