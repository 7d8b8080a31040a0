import { beforeAll, expect, it } from 'vitest';
import { makeKey } from '../support/packages.ts';
import { describeInSandbox } from '../support/sandbox.ts';
import { sls } from '../support/sls.ts';

describeInSandbox('gpg', { programs: ['gpg', 'dirmngr'] }, (box) => {
  let first: string;
  let second: string;

  beforeAll(async () => {
    await box.sh('useradd -m keeper; mkdir -p /srv/www/pks');
    first = await makeKey(box, 'first');
    second = await makeKey(box, 'second');
    await box.sh('cd /srv/www; cat first.asc second.asc >/srv/salt/both.asc; cp second.asc pks/lookup');
    const server = `require("http").createServer((_, to) => fs.readFile("/srv/www/pks/lookup", (error, data) => to.writeHead(error ? 404 : 200).end(data))).listen(11371)`;
    await box.start(`node -e '${server}'`, ': </dev/tcp/127.0.0.1/11371');
  });

  it('takes only the named key of a file, trusts it, and fetches another from a key server', async () => {
    const keyring = { keyring: '/opt/keys.gpg' };
    await box.converge(
      sls(
        ['gpg.present', { name: first, user: 'keeper', source: 'salt://both.asc', trust: 'fully' }],
        ['gpg.present', { name: second.slice(-16), keyserver: 'hkp://127.0.0.1', ...keyring }],
      ),
    );
    expect(await box.call('gpg.list_keys', 'keeper')).toMatchObject([
      { fingerprint: first, uids: ['first@example.com'], ownerTrust: 'Fully Trusted' },
    ]);
    expect(await box.sh('find /home/keeper ! -user keeper')).toBe('');
    const [gone] = await box.apply(['gpg.absent', { name: second, ...keyring, keyring_absent_if_empty: true }]);
    expect(gone?.changes).toEqual({ deleted: [second], removed: '/opt/keys.gpg' });
  });

  it('makes a key with a passphrase, and signs, verifies, encrypts and decrypts with it', async () => {
    await box.write('/srv/pillar/top.sls', "base: {'*': [gpg]}");
    await box.write('/srv/pillar/gpg.sls', 'gpg_passphrase: open sesame');
    const locked = 'use_passphrase=True';
    const { fingerprint } = await box.call<{ fingerprint: string }>('gpg.create_key', 'key_length=2048', locked);
    await box.call('gpg.sign', 'text=hello', 'output=/run/signed', locked);
    expect(await box.call('gpg.verify', 'filename=/run/signed', `signed_by_all=${fingerprint}`)).toMatchObject({
      res: true,
      trust_level: 'Ultimate',
    });
    expect(await box.saltCall('gpg.verify', 'filename=/run/signed', `signed_by_any=${first}`)).toMatchObject({
      code: 1,
      result: { res: false },
    });
    await box.call('gpg.encrypt', `recipients=${fingerprint}`, 'text=hello', 'output=/run/sealed');
    expect(await box.call('gpg.decrypt', 'filename=/run/sealed', 'bare=True', locked)).toBe('hello');
    expect(await box.call('gpg.delete_key', `fingerprint=${fingerprint}`, 'delete_secret=True')).toMatchObject({
      res: true,
    });
  });

  it('searches a key server', async () => {
    await box.write(
      '/srv/www/pks/lookup',
      `info:1:1\npub:${first}:1:2048:86400::\nuid:Ann %3Cann@example.com%3E:86400::\n`,
    );
    expect(await box.call('gpg.search_keys', 'ann', 'hkp://127.0.0.1')).toEqual([
      { keyid: first, uids: ['Ann <ann@example.com>'], created: '1970-01-02', keyLength: '2048' },
    ]);
    await box.sh('rm /srv/www/pks/lookup');
    expect(await box.call('gpg.search_keys', 'bob', 'hkp://127.0.0.1')).toEqual([]);
    expect((await box.saltCall('gpg.search_keys', 'ann', 'hkp://127.0.0.1:1')).code).not.toBe(0);
  });
});
