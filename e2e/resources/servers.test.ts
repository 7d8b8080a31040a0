import { expect, it } from 'vitest';
import { describeInSandbox } from '../support/sandbox.ts';

describeInSandbox('servers and their tools', { system: 'services', systemd: true }, (box) => {
  it("switches Apache's modules, sites and snippets, and writes a site", async () => {
    await box.converge(`
/etc/apache2/sites-available/shop.conf:
  apache.configfile:
    - config:
      - VirtualHost: {this: '*:80', ServerName: shop.example.com, ServerAlias: [a.example.com, b.example.com], KeepAliveTimeout: 7}
rewrite: apache_module.enabled
status: apache_module.disabled
shop: apache_site.enabled
security: apache_conf.disabled`);
    expect((await box.call('apache.modules')).shared).toContain('rewrite_module');
    expect((await box.call('apache.vhosts'))['*:80']['shop.example.com']).toMatchObject({ port: '80' });
    expect(await box.apply('nonesuch: apache_site.enabled')).toMatchObject([
      { result: false, comment: expect.stringContaining('does not exist') },
    ]);
  });

  it('keeps users in a password file', async () => {
    const user = (name: string, password: string) =>
      `${name}: {webutil.user_exists: [{password: '${password}'}, {htpasswd_file: /etc/users}, {options: Bc}, {update: true}]}\n`;
    await box.converge(user('abc', 'first') + user('a.c', ' -two words'));
    await box.apply(user('abc', 'second'));
    await box.sh("htpasswd -bv /etc/users abc second && htpasswd -bv /etc/users a.c ' -two words'");
    await box.apply(['webutil.user_absent', { name: 'abc', htpasswd_file: '/etc/users' }]);
    expect(await box.sh('cut -d: -f1 /etc/users')).toBe('a.c');
  });

  it('keeps entries in ACLs', async () => {
    await box.sh('mkdir -p "/srv/a b/sub" && touch "/srv/a b/file"');
    await box.converge(`
read: {acl.present: [{name: /srv/a b}, {acl_type: user}, {acl_name: daemon}, {perms: rX}, {recurse: true}]}
inherit: {acl.list_present: [{name: /srv/a b}, {acl_type: 'd:group'}, {acl_names: [adm, 50]}, {perms: rwx}, {recurse: true}]}`);
    const acls = await box.call('acl.getfacl', '/srv/a b', 'recursive=True');
    expect(acls['/srv/a b/file'].user[1].daemon.octal).toBe(4);
    expect(acls['/srv/a b/sub'].defaults.group).toHaveLength(3);
    await box.apply(['acl.absent', { name: '/srv/a b', acl_type: 'user', acl_name: 'daemon', recurse: true }]);
    expect(await box.sh('getfacl -pR "/srv/a b"')).not.toContain('daemon');
  });

  it("edits logrotate's configuration, and keeps its scripts", async () => {
    const before = await box.read('/etc/logrotate.d/apache2');
    await box.converge(`
global: {logrotate.set: [{key: rotate}, {value: 9}]}
block: {logrotate.set: [{key: /var/log/apache2/*.log}, {value: rotate}, {setting: 30}]}
flag: {logrotate.set: [{key: /var/log/apache2/*.log}, {value: delaycompress}, {setting: false}]}
new: {logrotate.set: [{key: /var/log/shop.log}, {value: missingok}, {setting: true}]}`);
    expect(await box.read('/etc/logrotate.d/apache2')).toBe(
      before.replace('rotate 14', 'rotate 30').replace(/\s+delaycompress/, ''),
    );
    expect(await box.call('logrotate.show_conf')).toMatchObject({
      rotate: 9,
      '/var/log/shop.log': { missingok: true },
    });
    await box.sh('logrotate --debug /etc/logrotate.conf');
  });

  it('keeps tables, chains and rules of nftables, however nft spells them', async () => {
    const rule = (fun: string, args: string) => `{nftables.${fun}: [{table: t}, {chain: in}, {family: inet}, ${args}]}`;
    const ssh = '{proto: tcp}, {dport: ssh}, {connstate: new}, {source: 10.1.2.3/8}, {jump: accept}';
    await box.converge(
      `
t: {nftables.table_present: [{family: inet}]}
in: {nftables.chain_present: [{table: t}, {family: inet}, {table_type: filter}, {hook: input}, {priority: 0}]}
ssh: ${rule('append', ssh)}
web: ${rule('append', "{proto: tcp}, {dports: '443,80'}, {counter: true}, {jump: accept}, {save: true}")}
lo: ${rule('insert', '{if: lo}, {jump: accept}')}
policy: ${rule('set_policy', '{policy: drop}')}`,
      { probe: 'nft list ruleset' },
    );
    expect(await box.read('/etc/nftables')).toContain('tcp dport { 80, 443 } accept');
    await box.apply(`ssh: ${rule('delete', ssh)}`);
    expect(await box.sh('nft list ruleset')).toMatch(/policy drop;\s+iifname "lo" accept\s+counter .* accept\s+}/);
    expect(await box.apply(`typo: ${rule('append', '{sorce: 10.0.0.1}, {jump: accept}')}`)).toMatchObject([
      { result: false },
    ]);
    await box.apply(
      `flush: {nftables.flush: [{table: t}, {family: inet}]}\nt: {nftables.table_absent: [{family: inet}]}`,
      { replan: false },
    );
    expect(await box.sh('nft list ruleset')).toBe('');
  });

  it("adds, restarts, updates and stops supervisor's programs", async () => {
    const program = (seconds: number) => `[program:job]\ncommand=sleep ${seconds}\nstartsecs=0\n`;
    expect(await box.apply('job: supervisord.running', { test: true })).toMatchObject([{ result: null }]);
    await box.start('supervisord -n', 'supervisorctl pid');
    await box.write('/etc/supervisor/conf.d/job.conf', program(1000));
    await box.converge('job: supervisord.running', { probe: 'supervisorctl status' });
    const pid = await box.sh('supervisorctl pid job');
    await box.apply('edit: test.succeed_with_changes\njob: {supervisord.running: [{watch: [edit]}]}', {
      replan: false,
    });
    expect(await box.sh('supervisorctl pid job')).not.toBe(pid);
    await box.write('/etc/supervisor/conf.d/job.conf', program(2000));
    await box.apply('job: {supervisord.running: [{update: true}]}');
    await box.sh("pgrep -fx 'sleep 2000'");
    expect(await box.apply('job: supervisord.dead\nnonesuch: supervisord.running')).toMatchObject([
      { result: true },
      { result: false },
    ]);
    expect(await box.call('supervisord.status')).toMatchObject({ job: { state: 'STOPPED' } });
  });

  it("keeps firewalld's zones and services", async () => {
    await box.sh('systemctl start firewalld');
    await box.converge(`
shop: {firewalld.service: [{ports: [8443/tcp]}]}
edge:
  firewalld.present:
    - default: true
    - masquerade: true
    - services: [shop]
    - port_fwd: ['2222:22:tcp']
    - rich_rules: [rule service name=ssh family=ipv4 source address=192.0.2.0/24 accept]
    - prune_rich_rules: true`);
    expect(await box.call('firewalld.list_all', 'permanent=False')).toMatchObject({
      'edge (default, active)': {
        services: ['shop'],
        masquerade: ['yes'],
        'forward-ports': ['port=2222:proto=tcp:toport=22:toaddr='],
      },
    });
    const [{ changes }] = await box.apply('edge: {firewalld.present: [{prune_services: true}, {ports: [53/udp]}]}');
    expect(changes).toEqual({ ports: { old: [], new: ['53/udp'] }, services: { old: ['shop'], new: [] } });
  });

  it("keeps RabbitMQ's users, virtual hosts, policies and plugins", async () => {
    await box.sh('systemctl start rabbitmq-server');
    const states = `
shop: rabbitmq_vhost.present
ann: {rabbitmq_user.present: [{password: '-s3 "$cret'}, {tags: [monitoring]}, {perms: [{shop: ['^a.*', '.*', '']}]}]}
ttl: {rabbitmq_policy.present: [{vhost: shop}, {pattern: '.*'}, {definition: '{"message-ttl": 5}'}, {apply_to: queues}]}
rabbitmq_shovel: rabbitmq_plugin.enabled
guest: rabbitmq_user.absent`;
    // Each call starts an Erlang machine, so there is no further dry run.
    const results = await box.apply(states);
    expect(results.map(({ result, comment }) => result || comment)).toEqual([true, true, true, true, true]);
    expect(results[1].changes).toMatchObject({ user: { new: 'ann' }, tags: { new: ['monitoring'] } });
    await box.sh(
      `cd / && runuser -u rabbitmq -- /usr/lib/rabbitmq/bin/rabbitmqctl authenticate_user -- ann '-s3 "$cret'`,
    );
    expect(await box.call('rabbitmq.check_password', 'ann', 'wrong')).toBe(false);
  }, 300_000);
});
