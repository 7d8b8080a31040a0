// Stand-ins print what policycoreutils 3.8 prints, since the real programs need a kernel with SELinux.
import { chmodSync, readFileSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { runState, testContext } from '../testing/context.ts';

const OUTPUTS = {
  'semanage boolean --list': `SELinux boolean                State  Default Description

httpd_can_network_connect      (on   ,  off)  Allow httpd to can network connect`,
  'semanage fcontext --list': `SELinux fcontext                                   type               Context

/srv(/.*)?                                         all files          system_u:object_r:var_t:s0 
/srv/a b                                           directory          system_u:object_r:etc_t:s0:c1 
/proc                                              directory          <<None>>`,
  'semanage port --list': `SELinux Port Type              Proto    Port Number

http_port_t                    tcp      80, 443, 8008
unreserved_port_t              tcp      1024-32767`,
  'semodule --list-modules=full': '100 apache            pp         \n100 zebra             pp  disabled',
  'restorecon -v -n -R -- /www': 'Would relabel /www/a from system_u:object_r:var_t:s0 to system_u:object_r:www_t:s0',
};

const cases = Object.entries(OUTPUTS).map(([line, output]) => `'${line}') echo '${output}';;`);
const SCRIPT = `#!/bin/sh\nline="\${0##*/} $*"\ncase $line in\n${cases.join('\n')}\n*) echo "$line" >>"\${0%/*}/log";;\nesac`;
const PROGRAMS = ['semanage', 'semodule', 'setsebool', 'restorecon'];

test.each([
  ['boolean', { name: 'httpd_can_network_connect', value: true }, ''],
  [
    'boolean',
    { name: 'httpd_can_network_connect', value: 1, persist: true },
    'setsebool -P -- httpd_can_network_connect=on',
  ],
  ['module', { name: 'apache', install: true, source: '/nowhere.pp' }, ''],
  ['module', { name: 'zebra', module_state: 'Enabled' }, 'semodule --enable=zebra'],
  ['module_remove', { name: 'apache' }, 'semodule --remove=apache'],
  ['fcontext_policy_present', { name: '/srv/a b', sel_type: 'etc_t', filetype: 'd', sel_level: 's0:c1' }, ''],
  [
    'fcontext_policy_present',
    { name: '/srv(/.*)?', sel_type: 'www_t' },
    'semanage fcontext --modify --ftype=a --type=www_t -- /srv(/.*)?',
  ],
  [
    'fcontext_policy_present',
    { name: '/srv', sel_type: 'var_t' },
    'semanage fcontext --add --ftype=a --type=var_t -- /srv',
  ],
  ['fcontext_policy_absent', { name: '/srv/a b' }, ''],
  ['fcontext_policy_absent', { name: '/proc', filetype: 'd' }, 'semanage fcontext --delete --ftype=d -- /proc'],
  ['fcontext_policy_applied', { name: '/www', recursive: true }, 'restorecon -v -F -R -- /www'],
  ['port_policy_present', { name: 'tcp/443', sel_type: 'http_port_t' }, ''],
  [
    'port_policy_present',
    { name: 'tcp/44', sel_type: 'http_port_t' },
    'semanage port --add --proto=tcp --type=http_port_t -- 44',
  ],
  [
    'port_policy_present',
    { name: 'x', protocol: 'tcp', port: 80, sel_type: 'ssh_port_t' },
    'semanage port --modify --proto=tcp --type=ssh_port_t -- 80',
  ],
  ['port_policy_absent', { name: 'udp/80' }, ''],
])('selinux.%s %j runs "%s", and nothing in a dry run', async (state, args, command) => {
  const { context, root } = testContext({
    files: { log: '', ...Object.fromEntries(PROGRAMS.map((name) => [name, SCRIPT])) },
  });
  for (const name of PROGRAMS) chmodSync(`${root}/${name}`, 0o755);
  vi.stubEnv('PATH', `${root}:${process.env.PATH}`);
  onTestFinished(() => void vi.unstubAllEnvs());
  expect((await runState(context, `selinux.${state}`, args, { test: true })).result).toBe(command ? null : true);
  expect((await runState(context, `selinux.${state}`, args, { replan: false })).result).toBe(true);
  expect(readFileSync(`${root}/log`, 'utf8').trim()).toBe(command);
});
