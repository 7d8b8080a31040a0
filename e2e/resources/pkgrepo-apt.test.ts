import { beforeAll, beforeEach, expect, it } from 'vitest';
import { APT_PROGRAMS, isolateApt, makeKey, ORIGIN, publish } from '../support/packages.ts';
import { describeInSandbox } from '../support/sandbox.ts';

const KEYRING = '/etc/apt/keyrings/shop.gpg';
const LIST = '/etc/apt/sources.list.d/shop.list';
const SOURCES = '/etc/apt/sources.list.d/shop.sources';
const PLAIN = `deb ${ORIGIN}/shop stable main`;
const signedBy = (keyring: string): string => `deb [signed-by=${keyring}] ${ORIGIN}/shop stable main`;

describeInSandbox('pkgrepo with apt', { programs: APT_PROGRAMS }, (box) => {
  const prints = { shop: '', other: '' };
  const offered = () => box.sh("apt-get -qq update && apt-cache policy tea | sed -n 's/ *Candidate: //p'");
  const keysIn = (path: string) =>
    box.sh(`gpg --homedir /run/gnupg --with-colons --show-keys ${path} | awk -F: '$1 == "fpr" { print $10 }'`);

  beforeAll(async () => {
    await isolateApt(box);
    for (const name of ['shop', 'other'] as const) prints[name] = await makeKey(box, name);
    await publish(box, 'shop', 'stable', [{ name: 'tea', version: '1' }]);
    await publish(box, 'other', 'stable', [{ name: 'tea-cup', version: '1' }]);
    await box.sh(`cd /srv/www; cat other.asc shop.asc >pks/lookup
      gpg --homedir /run/gnupg --dearmor <shop.asc >/srv/salt/shop.gpg; sed 's/$/\\r/' shop.asc >crlf.asc`);
  });

  beforeEach(async () => {
    await box.sh('rm -rf /etc/apt/{sources.list,sources.list.d/*,keyrings,trusted.gpg*} /var/lib/apt/lists/*');
  });

  it.each([
    ['a URL', { name: signedBy(KEYRING), file: LIST, key_url: `${ORIGIN}/shop.asc`, aptkey: false }],
    ['a file with CRLF', { name: signedBy(KEYRING), file: LIST, key_url: '/srv/www/crlf.asc' }],
    ['salt://, kept armoured', { name: signedBy('/etc/apt/keyrings/shop.asc'), key_url: 'salt://shop.gpg' }],
    ['a URL, trusted everywhere', { name: PLAIN, file: LIST, key_url: `${ORIGIN}/shop.asc` }],
    ['a URL, as deb822', { name: signedBy(KEYRING), file: SOURCES, key_url: `${ORIGIN}/shop.asc` }],
    [
      'a URL and not the text beside it',
      { name: PLAIN, key_url: `${ORIGIN}/shop.asc`, key_text: 'x', keyid: false, clean_file: true },
    ],
    [
      'a URL, for `signedby`',
      {
        name: `deb [ signedby=${KEYRING} ] ${ORIGIN}/shop stable main`,
        key_url: `${ORIGIN}/shop.asc`,
        aptkey: false,
        consolidate: true,
      },
    ],
  ])('adds a source that apt accepts, with its key from %s', async (_, args) => {
    const { applied } = await box.converge(['pkgrepo.managed', args]);
    expect(applied[0]?.changes).toEqual({ repo: args.name });
    expect(await offered()).toBe('1');
  });

  it('takes only the key that was asked for from a keyserver, and removes it with the source', async () => {
    const keyid = prints.shop.slice(-16);
    await box.converge(['pkgrepo.managed', { name: PLAIN, file: LIST, keyid, keyserver: 'hkp://127.0.0.1:8080' }]);
    expect(await keysIn('/etc/apt/trusted.gpg.d/*')).toBe(prints.shop);
    const { applied } = await box.converge(['pkgrepo.absent', { name: PLAIN, keyid }]);
    expect(applied[0]?.changes).toEqual({ repo: PLAIN, keyid });
    expect(await box.sh('find /etc/apt/{trusted.gpg.d,sources.list.d} -type f')).toBe('');
  });

  it('replaces a key whose text has changed, and restores one that was deleted', async () => {
    const args = { name: signedBy(KEYRING), file: LIST, refresh: false };
    await box.apply(['pkgrepo.managed', { ...args, key_text: await box.read('/srv/www/other.asc') }]);
    await box.converge(['pkgrepo.managed', { ...args, key_text: await box.read('/srv/www/shop.asc') }]);
    expect(await keysIn(KEYRING)).toBe(prints.shop);
    await box.sh(`rm ${KEYRING}`);
    await box.converge(['pkgrepo.managed', { ...args, key_url: `${ORIGIN}/shop.asc` }]);
    expect(await offered()).toBe('1');
  });

  it('lets a later state install from the new source, even after an earlier refresh', async () => {
    await box.write('/etc/apt/sources.list', `deb [signed-by=/srv/www/other.asc] ${ORIGIN}/other stable main\n`);
    await box.converge(`
tea-cup: pkg.installed
${signedBy('/srv/www/shop.asc')}:
  pkgrepo.managed:
    - refresh: False
tea: pkg.latest
`);
    expect(await box.sh('dpkg-query -W tea; dpkg --purge tea tea-cup >/dev/null')).toBe('tea\t1');
  });

  it.each([
    [
      'changes a line in place',
      `# ours\r\n${PLAIN} #why\r\n# end\r\n`,
      { comps: 'main,extra' },
      `# ours\r\n${PLAIN} extra #why\r\n# end\r\n`,
    ],
    ['enables a line', `#${PLAIN}\n`, {}, `${PLAIN}\n`],
    ['disables a line', `${PLAIN}\n`, { disabled: true }, `# ${PLAIN}\n`],
    ['cleans the file', `deb ${ORIGIN}/old stable main\n`, { clean_file: true }, `${PLAIN}\n`],
  ])('%s', async (_, before, args, after) => {
    await box.write(LIST, before);
    await box.converge(['pkgrepo.managed', { name: PLAIN, file: LIST, refresh: false, ...args }]);
    expect(await box.read(LIST)).toBe(after);
  });

  it('finds a source in a stanza, and takes it out without harming the others', async () => {
    const stanza = (uris: string): string =>
      `Types: deb\nURIs: ${uris}\nSuites: stable\nComponents: main\nSigned-By: /srv/www/other.asc\n`;
    await box.write(SOURCES, stanza(`${ORIGIN}/other ${ORIGIN}/shop/`));
    expect(await box.apply(['pkgrepo.managed', { name: PLAIN }])).toMatchObject([
      { comment: expect.stringContaining('already') },
    ]);
    expect(await box.call('pkg.get_repo', PLAIN)).toMatchObject({ file: SOURCES, signedby: '/srv/www/other.asc' });
    await box.converge(['pkgrepo.absent', { name: PLAIN }]);
    expect(await box.read(SOURCES)).toBe(stanza(`${ORIGIN}/other`));
  });

  it.each([
    [{ name: `${PLAIN}\ndeb ${ORIGIN}/other stable main` }, 'not a source'],
    [{ name: `deb ${ORIGIN}/shop stable` }, 'needs either components'],
    [{ name: PLAIN, dist: 'two words' }, 'not a valid source'],
    [{ name: PLAIN, aptkey: false, key_url: `${ORIGIN}/shop.asc` }, 'signed-by'],
    [{ name: PLAIN, key_url: `${ORIGIN}/missing.asc` }, '404'],
    [{ name: PLAIN, key_text: '<html>' }, 'does not hold an OpenPGP public key'],
    [{ name: PLAIN, key_url: `${ORIGIN}/shop.asc`, allow_insecure_key: false }, 'plain http'],
    [{ name: PLAIN, keyid: 'ABCDEF0123456789', keyserver: ORIGIN }, 'did not send the key'],
  ])('writes nothing for %j', async (args, reason) => {
    const results = await box.apply(['pkgrepo.managed', { file: LIST, ...args }]);
    expect(results).toMatchObject([{ result: false, comment: expect.stringContaining(reason) }]);
    expect(await box.exists(LIST)).toBe(false);
  });

  it('fails, and reports the change, when apt does not trust the new source', async () => {
    const results = await box.apply(['pkgrepo.managed', { name: PLAIN }]);
    expect(results).toMatchObject([
      { result: false, changes: { repo: PLAIN }, comment: expect.stringContaining('not signed') },
    ]);
  });

  it('offers the same through functions', async () => {
    expect(await box.call('pkg.add_repo_key', `${ORIGIN}/shop.asc`)).toBe(true);
    expect(await box.call('pkg.mod_repo', PLAIN, `file=${LIST}`)).toMatchObject({
      [PLAIN]: { file: LIST, line: PLAIN },
    });
    expect(await box.call('pkg.list_repos')).toMatchObject({
      [`${ORIGIN}/shop`]: [{ dist: 'stable', comps: ['main'] }],
    });
    expect(await box.call('pkg.show', 'tea', 'filter=ARCHITECTURE', 'refresh=True')).toEqual({
      tea: { 1: { Architecture: expect.any(String) } },
    });
    expect(await box.call('pkg.show', 'no-such-tea')).toEqual({});
    const keyid = prints.shop.slice(-16);
    expect(await box.call('pkg.get_repo_keys')).toMatchObject({
      [keyid]: { keyid, fingerprint: prints.shop, bits: expect.any(Number), uid: expect.stringContaining('shop') },
    });
    expect(await box.call('pkg.get_repo_keys', 'aptkey=False')).toEqual({});
    await box.call('pkg.del_repo', PLAIN);
    await box.call('pkg.del_repo_key', `keyid=${prints.shop}`);
    expect(await box.sh('find /etc/apt/{trusted.gpg.d,sources.list.d} -type f')).toBe('');
  });

  it('adds and removes a PPA on Ubuntu', async () => {
    await box.write('/etc/salt/grains', 'os: Ubuntu\noscodename: noble\n');
    const keys = { keyid: prints.shop, keyserver: ORIGIN };
    await box.converge(['pkgrepo.managed', { name: 'tea', ppa: 'shop/tea', refresh: false, ...keys }]);
    expect(await box.read('/etc/apt/sources.list.d/shop-ubuntu-tea-noble.list')).toBe(
      'deb [signed-by=/etc/apt/keyrings/shop-ubuntu-tea.gpg] https://ppa.launchpadcontent.net/shop/tea/ubuntu noble main\n',
    );
    await box.converge(['pkgrepo.absent', { name: 'tea', ppa: 'shop/tea', refresh: false }]);
    const secret = { name: 'tea', ppa: 'shop/tea', ppa_auth: 'me:t0ken-of-mine', refresh: false };
    expect(JSON.stringify(await box.converge(['pkgrepo.managed', { ...secret, ...keys }]))).not.toContain('t0ken');
    expect(await box.sh('cat /etc/apt/sources.list.d/*')).toContain('https://me:t0ken-of-mine@private-ppa.');
    await box.converge(['pkgrepo.absent', secret]);
  });

  it("takes a dnf repository's id as absent", async () => {
    expect(await box.apply(['pkgrepo.absent', { name: 'debuginfo' }])).toMatchObject([{ result: true, changes: {} }]);
  });
});

describeInSandbox('pkgrepo and pkg with apt 3', { system: 'trixie' }, (box) => {
  let keyid = '';

  beforeAll(async () => {
    await isolateApt(box);
    keyid = await makeKey(box, 'shop');
    await publish(box, 'shop', 'stable', [
      { name: 'tea', version: '1' },
      { name: 'tea', version: '2' },
    ]);
  });

  it.each([
    ['URL', () => ({ key_url: `${ORIGIN}/shop.asc` })],
    ['id, whose keyserver is gone', () => ({ keyid, keyserver: ORIGIN })],
  ])('trusts anew a key that apt-key had added, by its %s', async (_, keys) => {
    await box.write(LIST, `${PLAIN}\n`);
    await box.sh(`rm -rf /etc/apt/trusted.gpg.d /var/lib/apt/lists/*
      gpg --homedir /run/gnupg --dearmor </srv/www/shop.asc >/etc/apt/trusted.gpg`);
    expect((await box.run('apt-get update')).stderr).toContain('not signed');
    await box.converge(['pkgrepo.managed', { name: PLAIN, ...keys() }]);
    await box.sh('apt-get update --error-on=any');
  });

  it('installs, holds, upgrades and purges', async () => {
    await box.converge(['pkg.installed', { name: 'tea', version: '1', hold: true, fromrepo: false, pkgs: '' }]);
    await box.converge('tea:\n  pkg.unheld: []\nall:\n  pkg.latest: [name: tea]');
    expect(await box.call('pkg.list_repo_pkgs', 'tea')).toEqual({ tea: ['2', '1'] });
    await box.converge(['pkg.purged', { name: 'tea' }]);
  });
});
