import { expect, it } from 'vitest';
import { describeInSandbox } from '../support/sandbox.ts';

const HASH = '$6$saltstring$svn8UoSVapNtMuq1ukKS4tPQd8iKwSMHWjl/O817G3uBnIFNjnQJuesI68u4OTLiBFdcbYEdFCoEOfaS35inz1';

describeInSandbox('users and groups', { programs: ['useradd', 'perl'] }, (box) => {
  const entry = (database: string, name: string) => box.sh(`grep '^${name}:' /etc/${database}`);
  const hashOf = async (name: string) => (await entry('shadow', name)).split(':')[1];

  it('creates a user in groups that the same run creates', async () => {
    const { applied } = await box.converge(`
crew: {group.present: [gid: 4200]}
ann:
  user.present:
    - uid: 4201
    - groups: [crew]
    - optional_groups: [users, nosuch]
    - fullname: Änn Example
    - roomnumber: 12
    - shell: /bin/bash
    - password: '${HASH}'
    - maxdays: 90
    - date: 19000
`);
    expect(applied[0]?.changes).toEqual({ name: 'crew', passwd: 'x', gid: 4200, members: [] });
    expect(applied[1]?.changes).toMatchObject({
      uid: 4201,
      groups: ['ann', 'crew', 'users'],
      home: '/home/ann',
      password: 'XXX-REDACTED-XXX',
      maxdays: 90,
    });
    expect(JSON.stringify(applied)).not.toContain('saltstring');
    expect(await entry('passwd', 'ann')).toBe('ann:x:4201:4201:Änn Example,12:/home/ann:/bin/bash');
    expect(await entry('shadow', 'ann')).toBe(`ann:${HASH}:19000:0:90:7:::`);
  });

  it('moves a home with persist_home, and takes local and empty settings', async () => {
    const empty = { uid: '', shell: false, expire: '', optional_groups: false, local: true };
    await box.converge(['user.present', { name: 'mover', ...empty }]);
    await box.sh('echo kept > /home/mover/note');
    await box.converge(['user.present', { name: 'mover', home: '/srv/mover', persist_home: true }]);
    expect(await box.sh('cat /srv/mover/note; test ! -e /home/mover')).toBe('kept');
    await box.converge(['user.absent', { name: 'mover', local: true }]);
  });

  it('changes only what is given, and locks a password without losing it', async () => {
    const args = {
      name: 'ann',
      groups: ['crew'],
      workphone: '555',
      home: '/srv/homes/ann',
      password: HASH,
      password_lock: true,
      expire: '2040-01-01',
    };
    const { applied } = await box.converge(['user.present', args]);
    expect(applied[0]?.changes).toEqual({
      groups: ['ann', 'crew'],
      workphone: '555',
      home: '/srv/homes/ann',
      passwd: 'XXX-REDACTED-XXX',
      expire: 25567,
    });
    expect(await entry('passwd', 'ann')).toBe('ann:x:4201:4201:Änn Example,12,555:/srv/homes/ann:/bin/bash');
    expect(await hashOf('ann')).toBe(`!${HASH}`);
    expect(await box.sh('stat -c %U /srv/homes /srv/homes/ann')).toBe('root\nann');
  });

  it('hashes a password so that libc accepts it, and changes a primary group when allowed', async () => {
    await box.converge(`
ann: {user.present: [password: 'pä:ss word', hash_password: true, gid: crew, allow_gid_change: true]}
bob: {user.present: [system: true, createhome: false, password: '${HASH}', password_lock: true]}
`);
    const hash = (await hashOf('ann')) ?? '';
    expect((await box.exec(['perl', '-e', 'print crypt($ARGV[0], $ARGV[1])', 'pä:ss word', hash])).stdout).toBe(hash);
    expect(await box.sh('id -gn ann')).toBe('crew');
    expect(await hashOf('bob')).toBe(`!${HASH}`);
    expect(await box.exists('/home/bob')).toBe(false);
  });

  it('refuses what is wrong or not allowed, and changes nothing', async () => {
    const accounts = () => box.sh('cat /etc/passwd /etc/shadow /etc/group');
    const before = await accounts();
    const results = await box.apply(`
uid: {user.present: [name: ann, uid: 4300]}
groups: {user.present: [name: cy, groups: [nosuch]]}
comma: {user.present: [name: cy, fullname: 'Doe, Cy']}
hash: {user.present: [name: cy, password: "one\\ntwo"]}
dash: {user.present: [name: --help]}
taken: {group.present: [gid: 4200]}
both: {group.present: [members: [ann], addusers: [bob]]}
`);
    const reasons = [
      'allow_uid_change',
      'not present: nosuch',
      "Unsupported char ','",
      'line break',
      'invalid user name',
      'taken by group crew',
      'not both',
    ];
    expect(results).toMatchObject(
      reasons.map((reason) => ({ result: false, comment: expect.stringContaining(reason) })),
    );
    expect(await accounts()).toBe(before);
  });

  it('keeps the members of a group', async () => {
    await box.converge(['group.present', { name: 'crew', addusers: ['bob', 'daemon'], delusers: ['ann'] }]);
    expect(await entry('group', 'crew')).toBe('crew:x:4200:bob,daemon');
    await box.converge(['group.present', { name: 'crew', gid: 4250, members: [] }]);
    expect(await entry('group', 'crew')).toBe('crew:x:4250:');
  });

  it.each([
    [['user.chgroups', 'bob', 'crew,users'], true],
    [['user.chfullname', 'bob', 'Bob'], true],
    [['user.info', 'bob'], expect.objectContaining({ fullname: 'Bob', groups: ['bob', 'crew', 'users'] })],
    [['shadow.set_inactdays', 'bob', '3'], true],
    [['shadow.unlock_password', 'bob'], true],
    [['shadow.info', 'bob'], expect.objectContaining({ inact: 3, passwd: HASH, expire: -1 })],
    [['group.info', 'nosuch'], {}],
  ])('answers %j', async (words, expected) => {
    expect(await box.call(...words)).toEqual(expected);
  });

  it('works on a system that is mounted elsewhere', async () => {
    await box.sh('mkdir -p /srv/image/etc && cp /etc/{passwd,shadow,group,gshadow,login.defs} /srv/image/etc');
    await box.call('group.add', 'guests', '4400', 'root=/srv/image');
    expect(await box.call('group.info', 'guests', 'root=/srv/image')).toMatchObject({ gid: 4400 });
    expect(await box.sh('cat /etc/group')).not.toContain('guests');
  });

  it('removes users and groups', async () => {
    const { applied } = await box.converge('bob: user.absent\nann: {user.absent: [purge: true]}\ncrew: group.absent');
    expect(applied.map(({ changes }) => changes)).toEqual([
      { bob: 'removed', 'bob group': 'removed' },
      { ann: 'removed' },
      { crew: '' },
    ]);
    expect(await box.exists('/srv/homes/ann')).toBe(false);
  });
});
