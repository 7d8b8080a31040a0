import { expect, it } from 'vitest';
import { describeInSandbox, type Sandbox } from '../support/sandbox.ts';
import { type State, sls } from '../support/sls.ts';

const both = (module: string, args: Record<string, unknown>): State[] => [
  [`${module}.present`, args],
  [`${module}.absent`, args],
];

const NEED_A_SERVER: State[] = [
  ...['user', 'group', 'database', 'extension'].flatMap((kind) => both(`postgres_${kind}`, { name: 'app' })),
  ...both('postgres_schema', { name: 'app', dbname: 'app', db_host: '127.0.0.1' }),
  ...both('postgres_privileges', { name: 'app', object_type: 'database', object_name: 'app', privileges: 'ALL' }),
  ['mysql_user.present', { name: 'app', password: 'sesame-seed' }],
  ['mysql_user.absent', { name: 'app', connection_default_file: '/etc/app/my.cnf' }],
  ...both('mysql_database', { name: 'app', connection_host: '127.0.0.1' }),
  ...both('mysql_grants', { name: 'app', grant: 'all', database: 'app.*', user: 'app' }),
];

const user = 'app';
const rule = { name: 'rule', chain: 'INPUT', jump: 'DROP' };
const key = 'AAAAC3NzaC1lZDI1NTE5AAAAIDtyt1hUzTMLPKTQUDBwm5DLfHdJWHRqYFBRxeBnhzLC';

/** Each needs a program, an account, a folder, a package or a service that a minimal system lacks. */
const NEED_MORE: State[] = [
  ...['append', 'delete'].map((verb): State => [`iptables.${verb}`, { ...rule, save: true }]),
  ['iptables.insert', { ...rule, position: 1 }],
  ['iptables.chain_present', { name: 'WEB' }],
  ['iptables.set_policy', { name: 'policy', chain: 'INPUT', policy: 'DROP' }],
  ['iptables.flush', { name: 'flush' }],
  ...['running', 'enabled'].map((verb): State => [`service.${verb}`, { name: 'app' }]),
  ...['installed', 'latest', 'downloaded', 'held'].map((verb): State => [`pkg.${verb}`, { name: 'app' }]),
  ['pkg.installed', { name: 'app', version: '2', fromrepo: 'apps', hold: true }],
  ['pkg.installed', { name: 'app', sources: [{ app: '/opt/app/app.deb' }] }],
  ['pkg.uptodate', { name: 'all', fromrepo: 'apps' }],
  ['pkgrepo.managed', { name: 'deb file:/opt/app stable main', key_url: '/opt/app/key.asc' }],
  ['debconf.set', { name: 'app', data: { 'app/port': { type: 'string', value: '1' } } }],
  ['alternatives.install', { name: 'app', link: '/usr/bin/app', path: '/opt/app/app', priority: 1 }],
  ['alternatives.set', { name: 'app', path: '/opt/app/app' }],
  ['alternatives.auto', { name: 'app' }],
  ['cron.present', { name: 'true', user }],
  ['cron.present', { name: 'true' }],
  ['cron.env_present', { name: 'A', value: 'b', user }],
  ['cron.file', { name: '/opt/app/crontab', user }],
  ['git.latest', { name: '/opt/app.git', target: '/opt/app', user }],
  ['git.config_set', { name: 'a.b', value: 'c', repo: '/opt/app' }],
  ['git.cloned', { name: '/opt/app.git', target: '/opt/app', user }],
  ['git.present', { name: '/opt/app.git', user }],
  ['http.query', { name: 'http://127.0.0.1/', status: 200 }],
  ['http.wait_for_successful_query', { name: 'http://127.0.0.1/', status: 200, wait_for: 1 }],
  ['pip.installed', { name: 'app', bin_env: '/opt/app', user }],
  ['virtualenv.managed', { name: '/opt/app', user }],
  ['npm.installed', { name: 'app', dir: '/opt/app', user }],
  ['cmd.run', { name: 'app', runas: user, cwd: '/opt/app' }],
  ['cmd.script', { name: '/opt/app/setup', runas: user }],
  ['user.present', { name: user, gid: 'app', groups: ['docker'] }],
  ['group.present', { name: 'staff', members: [user] }],
  ['ssh_auth.present', { name: key, enc: 'ssh-ed25519', user }],
  ['ssh_known_hosts.present', { name: 'localhost', key, enc: 'ssh-ed25519', user }],
  ['ssh_known_hosts.present', { name: 'localhost' }],
  ['locale.present', { name: 'de_DE.UTF-8' }],
  ['locale.system', { name: 'de_DE.UTF-8' }],
  ['timezone.system', { name: 'Europe/Paris' }],
  ['sysctl.present', { name: 'net.bridge.of-a-module', value: 1 }],
  ['kmod.present', { name: 'app' }],
  ['mount.mounted', { name: '/mnt/app', device: '/dev/app', fstype: 'ext4', mkmnt: true }],
  ['mount.swap', { name: '/swapfile' }],
  ['alias.present', { name: 'root', target: user }],
  ['archive.extracted', { name: '/opt/app', source: '/opt/app.tar.xz', user }],
  ['ini.options_present', { name: '/etc/app/app.ini', sections: { a: { b: 'c' } } }],
  ['file.managed', { name: '/etc/app/a', source: '/opt/app/a', user, group: user }],
  ['file.directory', { name: '/var/lib/app/data', user, group: user }],
  ['file.symlink', { name: '/etc/app/link', target: '/opt/app', user }],
  ['file.copy', { name: '/etc/app/b', source: '/opt/app/b', user }],
  ['file.append', { name: '/etc/app/c', text: 'a' }],
  ['file.serialize', { name: '/etc/app/d', dataset: { a: 1 }, user }],
  ['file.replace', { name: '/etc/app/e', pattern: 'a', repl: 'b' }],
  ['file.line', { name: '/etc/app/e', content: 'a', mode: 'insert', location: 'end' }],
  ['file.blockreplace', { name: '/etc/app/e', content: 'a' }],
  ['file.comment', { name: '/etc/app/e', regex: 'a' }],
  ['file.uncomment', { name: '/etc/app/e', regex: 'a' }],
  ['file.keyvalue', { name: '/etc/app/e', key: 'a', value: 'b' }],
  ['file.patch', { name: '/etc/app/e', source: 'salt://app/a' }],
  ['file.prepend', { name: '/etc/app/e', text: 'a' }],
  ['file.touch', { name: '/etc/app/e' }],
  ['file.hardlink', { name: '/etc/app/f', target: '/opt/app/f', user }],
  ['file.recurse', { name: '/etc/app', source: 'salt://app', user }],
];

/** Either there is nothing to remove yet, or that cannot be told. */
const REMOVALS: State[] = [
  ['cron.absent', { name: 'true', user }],
  ['cron.env_absent', { name: 'A', user }],
  ['ssh_auth.absent', { name: key, user }],
  ['ssh_auth.manage', { name: 'keys', ssh_keys: [], user }],
  ['ssh_known_hosts.absent', { name: 'localhost', user }],
  ['kmod.absent', { name: 'app' }],
  ['pip.removed', { name: 'app', user }],
  ['npm.removed', { name: 'app', user }],
  ['alternatives.remove', { name: 'app', path: '/opt/app/app' }],
  ['iptables.chain_absent', { name: 'WEB' }],
  ['service.dead', { name: 'app', enable: false }],
  ['mount.unmounted', { name: '/mnt/app' }],
  ['file.tidied', { name: '/var/log/app' }],
  ['file.rename', { name: '/etc/app/g', source: '/etc/app/h' }],
];

async function unpredicted(box: Sandbox, states: State[]): Promise<string[]> {
  const results = await box.apply(sls(...states), { test: true });
  expect(results).toHaveLength(states.length);
  return results.flatMap(({ result, comment }, at) => (result === null ? [] : `${states[at]?.[0]}: ${comment}`));
}

describeInSandbox('a dry run on a minimal system', { system: 'trixie' }, (box) => {
  it('predicts what needs something that an earlier state may provide', async () => {
    await box.write('/srv/salt/app/a', 'a');
    expect(await unpredicted(box, [...NEED_A_SERVER, ...NEED_MORE])).toEqual([]);
  });

  it('fails no removal for it', async () => {
    const results = await box.apply(sls(...REMOVALS), { test: true });
    expect(results.filter(({ result }) => result === false)).toEqual([]);
  });
});

describeInSandbox('a dry run before the servers are started', { programs: ['psql', 'mariadb', 'iptables'] }, (box) => {
  it('predicts the states that a real run fails, with the cause', async () => {
    const owned: State = ['iptables.append', { ...rule, chain: 'OUTPUT', match: 'owner', 'uid-owner': user }];
    const states = [...NEED_A_SERVER, owned];
    expect(await unpredicted(box, states)).toEqual([]);
    const failure = { result: false, comment: expect.stringMatching(/connect|defaults file|uid-owner/) };
    expect(await box.apply(sls(...states))).toMatchObject(states.map(() => failure));
  });
});
