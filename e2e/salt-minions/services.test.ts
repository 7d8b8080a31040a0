import { createPublicKey, sign, verify, X509Certificate } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { decode } from '@msgpack/msgpack';
import { expect, it } from 'vitest';
import { Fleet } from '../support/fleet.ts';
import { commit } from '../support/git.ts';
import { lacksVault, ROOT_TOKEN, startVault } from '../support/vault.ts';
import { newAuthority } from './authority.ts';
import { overTcp } from './client.ts';
import { MASTER, OTHER, PKI, REFUSED, takeOver } from './take-over.ts';

/** Asks as Salt does for what needs a token. */
const asking =
  (client) =>
  (cmd: string, fields = {}) =>
    client.ask(cmd, { tok: client.tok, ...fields });

it('lets stock minions publish, have certificates signed and call runners, as far as the rules allow', async () => {
  const { fleet, one, two, publish_port } = await takeOver({
    auto_accept: true,
    peer: { 'one|brine': ['test.arg', 'x509.sign_remote_certificate'] },
    peer_run: { one: ['match.compound_matches', 'no.such'] },
  });
  fleet.startMinion('brine', { x509_signing_policies: { www: { ...newAuthority(fleet), minions: 'one' } } });
  two.transport = 'tcp';
  await Promise.all([one.signIn(), two.signIn()]);
  await Promise.all([one.listen(publish_port), two.listen(publish_port)]);
  await fleet.waitForUp(['brine', 'one', 'two']);
  const ask = asking(one);

  const arg = ['3', 'size=4', 'raw=5', { plain: 1 }, { __kwarg__: true, kept: '6' }];
  const { jid, minions } = await ask('minion_pub', {
    fun: 'test.arg',
    arg,
    no_parse: ['raw'],
    tgt: 'brine,two',
    tgt_type: 'list',
    ret: '',
  });
  expect(minions).toEqual(['brine', 'two']);
  const called = { args: [3, { plain: 1 }], kwargs: { size: 4, raw: '5', kept: '6' } };
  await expect.poll(() => ask('pub_ret', { jid })).toMatchObject({ brine: { ret: called } });
  expect(await ask('pub_ret', { jid })).not.toHaveProperty('two');
  // A stock CA learns from `id` who asks.
  await expect.poll(() => two.jobs('test.arg')).toMatchObject([{ jid, id: 'one' }]);
  await two.give(jid, 'test.arg', 'late');
  await expect.poll(() => ask('pub_ret', { jid })).toMatchObject({ two: { ret: 'late' } });

  const operators = await fleet.submit('brine', 'test.arg', 'private');
  expect(await ask('pub_ret', { jid: operators })).toEqual({});
  expect(await asking(two)('pub_ret', { jid })).toEqual({});
  expect(await asking(two)('minion_pub', { fun: 'test.arg', arg: [], tgt: '*' })).toEqual({});
  expect(await ask('minion_pub', { fun: 'cmd.run', arg: ['true'], tgt: '*' })).toEqual({});
  expect(await ask('minion_pub', { fun: 'test.arg', arg: [], tgt: 'nobody' })).toEqual({});
  expect(await two.ask('minion_pub', { id: 'one', fun: 'test.arg', arg: [], tgt: '*' })).toBe(REFUSED);

  const public_key = createPublicKey(OTHER.pub).export({ type: 'spki', format: 'der' });
  const request = { fun: 'x509.sign_remote_certificate', tgt: 'brine', arg: ['www', { CN: 'one', public_key }, false] };
  const signing = await ask('minion_pub', request);
  await expect.poll(() => ask('pub_ret', signing)).toMatchObject({ brine: { ret: { errors: [] } } });
  const issued = new X509Certificate((await ask('pub_ret', signing)).brine.ret.data);
  expect(issued.verify(createPublicKey(fleet.read('ca.crt')))).toBe(true);

  const matching = { fun: 'match.compound_matches', arg: ['L@two', 'two'] };
  expect(await ask('minion_runner', matching)).toEqual({ res: 'two' });
  expect(await asking(two)('minion_runner', matching)).toEqual({});
  expect(await ask('minion_runner', { fun: 'no.such', arg: [] })).toContain('is not available');
});

it('takes pushed files and revoked keys, and signs its own, over TCP', async () => {
  const locked = OTHER.privateKey.export({ type: 'pkcs1', format: 'pem', cipher: 'aes-128-cbc', passphrase: 'open' });
  const { fleet, options, one, two } = await takeOver(
    { file_recv: true, file_recv_max_size: 1, transport: 'tcp', master_sign_pubkey: true, signing_key_pass: 'open' },
    { [`${PKI}/master_sign.pem`]: locked, [`${PKI}/master_pubkey_signature`]: 'c2lnbmVk\n' },
  );
  Object.assign(one, { transport: 'tcp', version: 3 });
  await Promise.all([one.signIn(), two.signIn()]);
  expect(verify('sha1', Buffer.from(MASTER.pub.trim()), OTHER.pub, Buffer.from(one.keySignature, 'base64'))).toBe(true);

  const push = (path: string[], loc: number, data) => one.ask('_file_recv', { path, loc, data, size: 3 });
  const large = Buffer.alloc(300_000, 0xfe);
  // The file has grown since its size was taken, and a piece is repeated.
  for (const [loc, data] of [
    [0, 'abc'],
    [3, large],
    [3, large],
  ])
    expect(await push(['var', 'log'], loc, data)).toBe(true);
  const pushed = readFileSync(fleet.path('master/var/cache/salt/master/minions/one/files/var/log'));
  expect(pushed.equals(Buffer.concat([Buffer.from('abc'), large]))).toBe(true);
  expect(await push(['var', 'log'], 400_000, 'gap')).toBe(false);
  expect(await push(['big'], 0, Buffer.alloc(2 ** 20 + 1))).toBe(false);
  for (const path of [['..', 'two', 'x'], ['../../two/x'], []]) expect(await push(path, 0, 'x')).toBe(false);
  expect(existsSync(fleet.path('master/var/cache/salt/master/minions/two'))).toBe(false);

  // A minion may send a request before the one before has been answered.
  const mids = [];
  for await (const { head } of overTcp(fleet.port, ...[1, 2, 3].map((mid) => ({ head: { mid }, body: {} }))))
    if (mids.push(head.mid) === 3) break;
  expect(mids).toEqual([1, 2, 3]);
  const opening = Buffer.from('\x82\xa4head\x80\xa4body', 'latin1');
  for (const [bytes, reason] of [
    [Buffer.from('GET / HTTP/1.1\r\n'), 'it speaks neither'],
    [Buffer.concat([opening, Buffer.of(0xc6, 255, 255, 255, 255)]), 'is over the limit'],
    [Buffer.concat([opening, Buffer.alloc(500, 0x91)]), 'too many parts'],
  ]) {
    expect(await overTcp(fleet.port, bytes).next()).toMatchObject({ done: true });
    expect(fleet.master.stderr).toContain(reason);
  }

  expect(await one.ask('revoke_auth', { id: 'two' })).toBe(REFUSED);
  expect(await one.ask('revoke_auth')).toBe(true);
  expect((await fleet.json('salt-key', '-L')).minions).toEqual(['two']);
  expect(await one.ask('_file_envs')).toBe(REFUSED);

  await fleet.master.kill();
  fleet.configureMaster({
    ...options,
    file_recv: false,
    allow_minion_key_revoke: false,
    master_use_pubkey_signature: true,
  });
  await fleet.startMaster();
  await two.signIn();
  expect(two.keySignature).toBe('c2lnbmVk');
  expect(await asking(two)('revoke_auth')).toBe(false);
  expect(await asking(two)('_file_recv', { path: ['a'], loc: 0, data: 'a' })).toBe(false);
  expect((await fleet.json('salt-key', '-L')).minions).toEqual(['two']);
});

it("signs its key for Brine's minions too, which take no master that their signing key does not answer for", async () => {
  const { fleet, options } = await takeOver(
    { salt_minions: false, auto_accept: true, master_sign_pubkey: true },
    { [`${PKI}/master_sign.pem`]: OTHER.pem },
  );
  const start = (id: string, signer?: string) => {
    if (signer) fleet.write({ [`${id}/etc/salt/pki/minion/master_sign.pub`]: signer });
    return fleet.startMinion(id, { verify_master_pubkey_sign: true, always_verify_signature: true });
  };
  const [trusting, misled, keyless] = [start('trusting', OTHER.pub), start('misled', MASTER.pub), start('keyless')];
  await fleet.waitForUp(['trusting']);
  await expect.poll(() => misled.stderr).toContain('is not by the key in');
  await expect.poll(() => keyless.stderr).toContain('master_sign.pub cannot be used');
  expect((await fleet.json('salt-key', '-L')).minions).toEqual(['trusting']);

  await fleet.master.kill('SIGTERM');
  fleet.configureMaster({ ...options, master_sign_pubkey: false });
  await fleet.startMaster();
  await expect.poll(() => trusting.stderr).toContain('Set master_sign_pubkey: True');
});

it.skipIf(lacksVault)("answers a stock minion's requests for Vault with its own credentials only", async () => {
  const vault = await startVault();
  const { fleet, one, two } = await takeOver({
    vault: { server: { url: vault.url }, auth: { token: ROOT_TOKEN } },
    peer_run: { one: ['vault\\..*'] },
  });
  await Promise.all([one.signIn(), two.signIn()]);
  const signatureOf = ({ id, keys }) => sign('sha1', Buffer.from(id), keys.privateKey).toString('base64');
  const request = (client, fun: string, more = {}) => {
    const fields = { minion_id: client.id, signature: signatureOf(client), impersonated_by_master: false, ...more };
    const arg = Object.entries(fields).map(([name, value]) => ({ __kwarg__: true, [name]: value }));
    return asking(client)('minion_runner', { fun: `vault.${fun}`, arg });
  };
  const unwrapped = async ({ wrap_info }) =>
    (await vault.api('POST', 'sys/wrapping/unwrap', { token: wrap_info.token })).auth;
  const own = { policies: ['default', 'saltstack/minions', 'saltstack/one'] };

  const config = await request(one, 'get_config');
  expect(config).toMatchObject({ server: { url: vault.url }, wrap_info_nested: ['auth:token'] });
  expect(JSON.stringify(config)).not.toContain(ROOT_TOKEN);
  expect(await unwrapped(config.auth.token)).toMatchObject(own);
  expect((await request(one, 'get_config', { config_only: true })).auth).toEqual({ method: 'token' });
  expect(await unwrapped(await request(one, 'generate_new_token'))).toMatchObject(own);
  expect(await request(one, 'generate_secret_id')).toMatchObject({ expire_cache: true });
  const arg = ['one', signatureOf(one), false, null, null];
  const { token, ...about } = await asking(one)('minion_runner', { fun: 'vault.generate_token', arg });
  expect(about).toMatchObject({ url: vault.url, uses: 1 });
  expect((await vault.api('POST', 'auth/token/lookup', { token })).data).toMatchObject(own);

  for (const more of [
    { minion_id: 'two', signature: signatureOf(two) },
    { signature: signatureOf(two) },
    { impersonated_by_master: true },
  ])
    expect(await request(one, 'get_config', more)).toEqual({ error: expect.stringContaining('is not that of one') });
  expect(await request(two, 'get_config')).toEqual({});
  expect(JSON.stringify(await fleet.runner('jobs.list_jobs'))).not.toContain('vault');
});

it("fetches the package definitions of Windows minions into the file server's roots", async () => {
  const fleet = await Fleet.create();
  const definition = (version: string) => `editor:\n  {{ '${version}' }}: {full_name: The Editor}\n`;
  const remote = fleet.path('definitions.git');
  commit(remote, { 'editor.sls': definition('1.5'), 'broken.sls': '{{ ' });
  fleet.configureMaster({
    winrepo_dir: fleet.path('states/win/repo'),
    winrepo_dir_ng: fleet.path('states/win/repo-ng'),
    winrepo_remotes: [remote],
    winrepo_remotes_ng: [`absent ${remote}`, { [`master ${remote}`]: [{ name: 'own' }] }],
  });
  await fleet.startMaster();
  expect(await fleet.runner('winrepo.update_git_repos')).toEqual({
    [remote]: fleet.path('states/win/repo/definitions/_'),
    [`master ${remote}`]: fleet.path('states/win/repo-ng/own/_'),
    errors: [expect.stringContaining('absent')],
  });
  commit(remote, { 'editor.sls': definition('2.5') });
  expect((await fleet.run('salt-run', 'winrepo.update_git_repos')).code).toBe(1);
  expect(fleet.read('states/win/repo-ng/own/_/editor.sls')).toBe(definition('2.5'));
  expect(await fleet.runner('fileserver.file_list')).toContain('win/repo-ng/own/_/editor.sls');

  const compiled = { repo: { editor: { 2.5: { full_name: 'The Editor' } } }, name_map: { 'The Editor': 'editor' } };
  expect(await fleet.runner('winrepo.genrepo')).toEqual(compiled);
  expect(decode(readFileSync(fleet.path('states/win/repo/winrepo.p')))).toEqual(compiled);
});
