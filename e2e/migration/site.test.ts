import { createPublicKey, X509Certificate } from 'node:crypto';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { needRealSalt, RELEASES, SLOWLY } from '../salt-minions/real-salt.ts';
import { REPOSITORY, run, scratchFolder } from '../support/commands.ts';
import { describeNeeding, Sandbox } from '../support/sandbox.ts';
import { installSalt } from './salt-packages.ts';
import { PASSWORD, PSQL, SCRIPT, setUpMaster, setUpMinion } from './site.ts';

const GUIDE = readFileSync(join(REPOSITORY, 'docs/migrating.md'), 'utf8');
const IDS = ['ca', 'master', 'web1'];
const each = (value) => Object.fromEntries(IDS.map((id) => [id, value]));
/** The host's own commands, and not those of this checkout. */
const AS_OPERATOR = 'export PATH=/usr/sbin:/usr/bin; cd /root/move';

const PROGRAMS = ['/lib/systemd/systemd', 'unshare', 'nsenter', 'apt', 'dpkg-deb', 'gpg', 'slapd', 'psql', 'python3'];

describeNeeding('a site on real Salt', { root: true, portableNode: true, programs: PROGRAMS }, () => {
  it('moves by the commands of the guide, and works at each step', { timeout: 3_600_000 }, async ({ skip }) => {
    needRealSalt(skip);
    const packages = scratchFolder();
    onTestFinished(() => rmSync(packages, { recursive: true }));
    const built = await run([
      'node',
      join(REPOSITORY, 'scripts/package.js'),
      '--allow-end-of-life',
      '--formats',
      'tar,deb',
      packages,
    ]);
    expect(built.code, built.stderr).toBe(0);

    const [master, ca, web1] = [new Sandbox(), new Sandbox(), new Sandbox()];
    for (const [id, host] of Object.entries({ master, ca, web1 })) {
      onTestFinished(() => host.close());
      await host.open({ systemd: true, network: host === master ? 'private' : master });
      await installSalt(host, RELEASES[0], host === master ? ['master', 'minion'] : ['minion']);
      await setUpMinion(host, id);
      // The operator's answer to apt's question.
      await host.write('/etc/apt/apt.conf.d/yes', 'APT::Get::Assume-Yes "true";\n');
      await host.sh(`mkdir /root/move; ln -s ${packages}/* /root/move`);
    }

    const attempt = (lines: string, host = master) => host.exec(['bash', '-ec', `${AS_OPERATOR}\n${lines}`]);
    const journals = async () => {
      const logs = [master, ca, web1].map((host) => host.run("journalctl -n 40 -u 'salt-*' -u brine-swap"));
      return (await Promise.all(logs)).map(({ stdout }) => stdout).join('\n');
    };
    const sh = async (lines: string, { host = master, codes = [0] } = {}) => {
      const { code, stdout, stderr } = await attempt(lines, host);
      if (!codes.includes(code))
        throw new Error(`${lines}\nexited with ${code}:\n${stdout}${stderr}\n${await journals()}`);
      return stdout;
    };
    const salt = async (words: string) => JSON.parse(await sh(`salt --static --out=json ${words}`));
    const blocks = Array.from(GUIDE.matchAll(/^```sh\n(.*?)^```/gms), ([, lines]) => lines);
    const followGuide = async (how = {}) => {
      const lines = blocks.shift();
      const shown = await sh(lines, how);
      process.stdout.write(`${lines.replace(/^(?=.)/gm, '# ')}${shown}\n`);
      return shown;
    };

    async function expectAllToWork(step: string, onBrine: string[]) {
      const versions = await salt("'*' grains.get brineversion");
      expect(IDS.filter((id) => versions[id])).toEqual(onBrine);

      await web1.sh('rm -rf /etc/app');
      await salt("'*' saltutil.refresh_pillar wait=True");
      await salt('web1 state.apply');
      expect(await web1.read('/etc/app/app.conf')).toBe(`password ${PASSWORD}\nauthority ca.example.com\n`);
      const issued = new X509Certificate(await web1.read('/etc/app/tls.crt'));
      expect([issued.subject, issued.verify(authority)]).toEqual(['CN=web1', true]);
      const again = Object.values(await salt('-L ca,web1 state.apply')).flatMap(Object.values);
      expect(again.filter(({ changes }) => Object.keys(changes).length > 0)).toEqual([]);

      expect(JSON.parse(await sh(`${SCRIPT} ${step}`))).toEqual(each(step));
      const exported = () =>
        sh(`${PSQL} -c "SELECT id FROM salt_returns JOIN jids USING (jid) WHERE return = '\\"${step}\\"' ORDER BY id"`);
      await expect.poll(exported).toBe(`${IDS.join('\n')}\n`);

      const asAlice = (password: string) => `-a ldap --username alice --password ${password} '*'`;
      expect(await salt(`${asAlice('hers')} test.ping`)).toEqual(each(true));
      // Salt exits with 0 for a refusal, so only the words tell.
      const refusalOf = (words: string) => sh(`salt ${words} 2>&1`, { codes: [0, 1] });
      expect(await refusalOf(`${asAlice('wrong')} test.ping`)).toMatch(
        /^(Authentication error|Could not authent).*\n$/,
      );
      expect(await refusalOf(`${asAlice('hers')} grains.items`)).toMatch(
        /^(Authorization error|.* not let alice).*\n$/,
      );
      process.stdout.write(`All works: ${step}\n`);
    }

    await setUpMaster(master);
    await sh('systemctl start salt-master');
    const signer = await master.read('/etc/salt/pki/master/master_sign.pub');
    for (const host of [master, ca, web1]) {
      await host.write('/etc/salt/pki/minion/master_sign.pub', signer);
      await sh('systemctl start --no-block salt-minion', { host });
    }
    await expect
      .poll(() => sh('salt-key -yA >/dev/null; ls /etc/salt/pki/master/minions'), SLOWLY)
      .toBe(`${IDS.join('\n')}\n`);
    await expect.poll(async () => (await attempt("salt -t 5 '*' test.ping")).code, SLOWLY).toBe(0);
    await salt("'*' mine.update");
    await salt('ca state.apply');
    const authority = createPublicKey(await ca.read('/etc/pki/ca.crt'));
    await expectAllToWork('on-salt', []);

    // Only a minion can render the template with publish.runner.
    expect(await followGuide({ codes: [0, 2] })).toMatch(/Verdict: (go|undecided)/);
    expect(await followGuide({ host: web1 })).toContain('Verdict: same');
    await expectAllToWork('checked', []);

    await followGuide();
    await followGuide();
    await expectAllToWork('master-swapped', ['master']);

    await web1.write('/etc/salt/minion.d/refused.conf', 'fips_mode: True\n');
    const refused = await attempt(blocks[0]);
    expect(refused).toMatchObject({ code: 1, stdout: expect.stringContaining('Brine does not honour fips_mode') });
    await web1.sh('rm /etc/salt/minion.d/refused.conf; test ! -e /usr/lib/brine');

    await followGuide();
    await expectAllToWork('one-minion-swapped', ['master', 'web1']);

    expect(await followGuide()).not.toContain('Stock Salt minion');
    await expectAllToWork('all-swapped', IDS);

    await followGuide();
    await expectAllToWork('protocol-closed', IDS);
    expect(await sh('ss -Hltn sport = 4505')).toBe('');
    expect(await sh(`${PSQL} -c "SELECT count(*) FROM salt_returns WHERE return = '\\"on-salt\\"'"`)).toBe('3\n');
    expect(blocks).toEqual([]);
  });
});
