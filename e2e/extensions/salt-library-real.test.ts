import { beforeAll, expect, it } from 'vitest';
import { NO_SALT, SALT_PYTHONS, TRIED } from '../support/salt-pythons.ts';
import { describeInSandbox } from '../support/sandbox.ts';

const STATES = {
  pdbedit: 'jo: {pdbedit.managed: [password: correct-horse, fullname: Jo Doe]}',
  augeas: `
alias:
  augeas.change:
    - context: /files/etc/hosts
    - changes: ['set 1/canonical localhost', 'set 1/alias[1] brined']`,
  xml: `/srv/app.xml: {xml.value_present: [xpath: .//port, value: '8443']}`,
  sqlite3: `
users:
  sqlite3.table_present: [db: /srv/app.db, schema: 'CREATE TABLE users (name TEXT)']`,
  hg: `/srv/origin: {hg.latest: [target: /srv/clone]}`,
};

const PROBE = `import salt.utils.data, salt.utils.decorators, salt.utils.event
@salt.utils.decorators.depends("no_such_library")
def hidden():
    pass
def real():
    return [hasattr(salt.utils.data, "json_query"), "probe.hidden" in __salt__, __utils__["yamlencoding.yaml_squote"]("a")]
def fire():
    salt.utils.event.get_event("minion", opts=dict(__opts__), listen=False).fire_event({}, "tag")
`;

if (SALT_PYTHONS.length === 0) it("Salt's real library", ({ skip }) => skip(NO_SALT));

for (const python of SALT_PYTHONS) {
  // The network is shared for apt's sake. No service is started.
  describeInSandbox(`Salt's real library, in ${python}`, { network: 'shared' }, (box) => {
    beforeAll(async () => {
      await box.write('/usr/sbin/policy-rc.d', '#!/bin/sh\nexit 101\n', '755');
      await box.sh(`export DEBIAN_FRONTEND=noninteractive
        apt-get install -y -qq --no-install-recommends samba python3-augeas mercurial >/dev/null </dev/null
        cp -r /usr/lib/python3/dist-packages/augeas* "$(${python} -c 'import site; print(site.getsitepackages()[0])')"
        echo '<app><port>80</port></app>' >/srv/app.xml
        touch /srv/app.db
        useradd jo
        hg init /srv/origin && cd /srv/origin && touch a && hg commit -qA -u test -m first`);
      await box.write(
        '/etc/salt/minion.d/library.conf',
        JSON.stringify({
          salt_python: python,
          store: { driver: 'sqlite3', database: '/srv/sdb.db', table: 'sdb', create_table: true },
        }),
      );
    }, 600_000);

    // Salt's augeas and sqlite3 answer a dry run with True, so `converge` would take their changes for a surprise.
    it.each(TRIED.states)('%s is dry-run, applied and settled', { timeout: 200_000 }, async (name) => {
      const sls = STATES[name];
      const machine = () => box.sh('pdbedit -L; cat /etc/hosts /srv/app.xml; cksum /srv/app.db; ls /srv');
      const before = await machine();
      expect((await box.apply(sls, { test: true })).map(({ result }) => result)).not.toContain(false);
      expect(await machine()).toBe(before);
      expect(await box.apply(sls, { replan: false })).toMatchObject([{ result: true }]);
      expect(await machine()).not.toBe(before);
      const [again] = await box.apply(sls, { replan: false });
      expect([again.result, again.changes]).toEqual([true, {}]);
    });

    it('has made the changes', async () => {
      expect(await box.sh('pdbedit -L')).toMatch(/^jo:\d+:Jo Doe/);
      expect(await box.read('/etc/hosts')).toContain('localhost brined');
      expect(await box.read('/srv/app.xml')).toContain('<port>8443</port>');
      expect(await box.call('sqlite3.tables', '/srv/app.db')).toEqual([['users']]);
      expect(await box.exists('/srv/clone/a')).toBe(true);
    });

    it('renders pyobjects and mako, with what they import', { timeout: 200_000 }, async () => {
      await box.write('/srv/salt/words.sls', '#!pyobjects\nWORD = "imported"');
      const objects = `#!pyobjects
from salt://words.sls import WORD
with File.directory("/srv/made"):
    File.managed("/srv/made/objects", contents=WORD + " " + grains("id") + " " + salt.test.echo("echo"))
Xml.value_present("/srv/app.xml", xpath=".//port", value="1")`;
      await box.converge(objects);
      expect(await box.read('/srv/made/objects')).toBe('imported web1.example.com echo\n');

      await box.write('/srv/salt/part.mako', 'included');
      await box.write('/srv/salt/page.mako', `\${word} \${grains["id"]} <%include file="/part.mako"/>`);
      await box.converge(`#!mako|yaml
% for word in [salt["test.echo"](sls)]:
/srv/made/mako: {file.managed: [source: salt://page.mako, template: mako, context: {word: \${word}}]}
% endfor`);
      expect(await box.read('/srv/made/mako')).toBe('subject web1.example.com included');
    });

    it('has sdb drivers, external pillars and returners', { timeout: 200_000 }, async () => {
      await box.call('sdb.set', 'sdb://store/colour', 'red');
      expect(await box.call('sdb.get', 'sdb://store/colour')).toBe('red');
      await box.write('/srv/hosts.csv', 'id,rack\nweb1.example.com,r7\n');
      await box.write(
        '/etc/salt/minion.d/more.conf',
        'ext_pillar: [csv: {path: /srv/hosts.csv}]\nsqlite3.database: /srv/returns.db\nsqlite3.timeout: 5',
      );
      expect(await box.call('pillar.items')).toMatchObject({ rack: 'r7' });
      await box.call(
        'sqlite3.modify',
        '/srv/returns.db',
        'CREATE TABLE salt_returns (fun, jid, id, fun_args, date, full_ret, success)',
      );
      await box.call('test.echo', 'kept', '--return', 'sqlite3');
      expect(await box.call('sqlite3.fetch', '/srv/returns.db', 'SELECT fun, full_ret FROM salt_returns')).toEqual([
        ['test.echo', '"kept"'],
      ]);
    });

    it("gives a tree's own Python the library, but not the engine", { timeout: 200_000 }, async () => {
      await box.write('/srv/salt/_modules/probe.py', PROBE);
      await box.call('saltutil.sync_modules');
      expect(await box.call('probe.real')).toEqual([true, false, "'a'"]);
      expect((await box.saltCall('probe.fire')).result).toContain("needs Salt's own engine or transport");
    });
  });
}
