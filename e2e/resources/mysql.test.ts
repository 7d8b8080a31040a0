import { beforeAll, expect, it } from 'vitest';
import { describeInSandbox } from '../support/sandbox.ts';
import { type State, sls } from '../support/sls.ts';

const USER = `-o'd\`d"; \\! x`;
const DATABASE = `a_b \`'; \\! --`;
const PASSWORD = `pä'ss\\ "word`;

describeInSandbox('mysql', { programs: ['mariadb', 'mariadbd', 'mariadb-install-db'] }, (box) => {
  const client = async (sql: string, ...options: string[]) =>
    (await box.exec(['mariadb', '-NBr', '--default-character-set=utf8mb4', ...options, '-e', sql])).stdout.trim();
  const asUser = (password: string, sql: string) => client(sql, `--user=${USER}`, `--password=${password}`);
  const probe = `mariadb -e 'SELECT * FROM mysql.global_priv; SELECT * FROM mysql.db; SHOW DATABASES'`;
  const grant = (verb: string, privileges: string, database: string, args = {}): State => [
    `mysql_grants.${verb}`,
    { name: 'grant', grant: privileges, database, user: USER, ...args },
  ];

  beforeAll(async () => {
    const options =
      '--no-defaults --user=mysql --datadir=/var/lib/test-mysql --innodb-log-file-size=4M --innodb-use-native-aio=0';
    await box.sh(`install -do mysql /run/mysqld /var/lib/test-mysql; mariadb-install-db ${options} --skip-test-db`);
    const server = `mariadbd ${options} --skip-networking --sql-mode=NO_BACKSLASH_ESCAPES,ANSI_QUOTES --plugin-load-add=auth_ed25519`;
    await box.start(server, 'mariadb -e "DO 0"');
    await client('CREATE DATABASE shop; CREATE TABLE shop.items (id int, price int)');
  });

  it('creates users, a database and grants, whatever their names', async () => {
    const { applied } = await box.converge(
      sls(
        ['mysql_database.present', { name: DATABASE, character_set: 'utf8', collate: 'utf8_bin' }],
        ['mysql_user.present', { name: USER, password: PASSWORD }],
        ['mysql_user.present', { name: 'nobody', allow_passwordless: true, unix_socket: true }],
        ['mysql_user.present', { name: 'curve', password: PASSWORD, auth_plugin: 'ed25519' }],
        grant('present', 'select (id, Price), insert', 'shop.items', { grant_option: true }),
        grant('present', 'replication client', '*.*'),
        grant('present', 'all', 'my_app.*'),
        grant('present', 'usage', '*.*', { user: 'nobody', ssl_option: [{ SUBJECT: "/CN=it's" }] }),
      ),
      { probe },
    );
    expect(applied[1]?.changes).toEqual({ [USER]: 'Present' });
    expect(await client('SHOW DATABASES')).toContain(DATABASE);
    expect(await asUser(PASSWORD, 'SELECT count(id) FROM shop.items')).toBe('0');
    expect(await asUser(PASSWORD, 'CREATE DATABASE my_app; SELECT 1')).toBe('1');
    expect(await asUser(PASSWORD, 'CREATE DATABASE myXapp; SELECT 1')).toBe('');
  });

  it('changes a password, revokes and removes', async () => {
    await box.converge(
      sls(
        ['mysql_user.present', { name: USER, password: 'another' }],
        grant('absent', 'select, update', 'shop.items'),
        grant('absent', 'all privileges', 'my_app.*'),
        ['mysql_user.absent', { name: 'curve' }],
        ['mysql_database.absent', { name: DATABASE }],
      ),
      { probe },
    );
    const left = await asUser('another', 'SHOW GRANTS');
    expect(left).toContain('GRANT INSERT ON');
    expect(left).not.toMatch(/SELECT|ALL/);
  });

  it('takes False for an argument that is left out, and a group of an option file', async () => {
    await box.write('/root/two.cnf', '[client]\nuser=ghost\npassword=wrong\n[admin]\nuser=root\npassword=\n');
    const through = { connection_default_file: '/root/two.cnf', connection_default_group: 'admin' };
    await box.converge(
      sls(
        ['mysql_database.present', { name: 'plain', character_set: false, collate: '', ...through }],
        ['mysql_user.present', { name: 'guest', password: false, allow_passwordless: true, connection_host: false }],
      ),
    );
    expect(await client('SELECT CURRENT_USER()', '--user=guest')).toBe('guest@localhost');
  });

  it('says why it refuses', async () => {
    const results = await box.apply(
      sls(
        ['mysql_user.present', { name: 'open' }],
        grant('present', 'select', 'shop.*', { user: 'ghost' }),
        grant('present', 'all on *.* to root --', 'shop.*'),
        ['mysql_database.absent', { name: 'mysql' }],
        ['mysql_user.absent', { name: 'nobody', connection_user: USER, connection_pass: 'wrong' }],
      ),
    );
    const causes = ['allow_passwordless', 'does not exist', 'Invalid grant', 'may not be removed', 'Access denied'];
    expect(results).toMatchObject(causes.map((cause) => ({ result: false, comment: expect.stringContaining(cause) })));
  });

  it('has execution functions', async () => {
    expect(await box.call('mysql.query', 'shop', 'INSERT INTO items VALUES (1, 2), (3, 4);')).toMatchObject({
      'rows affected': 2,
    });
    expect(await box.call('mysql.query', 'shop', "SELECT 'a\t\\b' AS text")).toMatchObject({
      columns: ['text'],
      results: [['a\t\\b']],
    });
    expect(await box.call('mysql.db_tables', 'shop')).toEqual(['items']);
  });

  it('runs SQL once, and stores the result in a file or a grain', async () => {
    await client('CREATE DATABASE notes');
    await box.write(
      '/srv/salt/notes.sql',
      "CREATE TABLE notes (text text);\n-- The first.\nINSERT INTO notes VALUES ('a;b');\n",
    );
    const once = { name: 'sql', database: 'notes', overwrite: false };
    await box.converge(
      sls(
        [
          'mysql_query.run_file',
          { ...once, query_file: 'salt://notes.sql', output: 'grain', grain: 'loaded', key: 'notes' },
        ],
        ['mysql_query.run', { ...once, query: 'SELECT * FROM notes', output: '/opt/notes' }],
      ),
      { probe: 'mariadb -e "SHOW TABLES" notes' },
    );
    expect(await box.read('/opt/notes')).toBe('text:a;b\n');
    expect(await box.call('grains.get', 'loaded:notes:rows affected')).toBe(1);
  });

  it('checks tables, and installs and removes a plugin', async () => {
    await client('CREATE DATABASE checked; CREATE TABLE checked.t (a int)');
    expect(await box.call('mysql.db_check', 'checked')).toMatchObject([[{ Table: 'checked.t', Msg_text: 'OK' }]]);
    await box.call('mysql.plugin_add', 'ed25519', 'auth_ed25519.so');
    expect(await box.call('mysql.plugins_list')).toContainEqual({ name: 'ed25519', status: 'ACTIVE' });
    await box.call('mysql.plugin_remove', 'ed25519');
    expect(await box.call('mysql.plugin_status', 'ed25519')).toBe('');
  });
});
