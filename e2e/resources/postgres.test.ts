import { beforeAll, expect, it } from 'vitest';
import { describeInSandbox } from '../support/sandbox.ts';
import { type State, sls } from '../support/sls.ts';

const ROLE = `-o'd"d; \\! :x`;
const DATABASE = `host=a "b'; --`;
const PASSWORD = `pä'ss\\ "word`;

describeInSandbox('postgres', { programs: ['psql', 'pg_createcluster'] }, (box) => {
  const psql = async (sql: string, ...env: string[]) =>
    (await box.exec(['setpriv', '--reuid=postgres', 'env', '-C', '/', ...env, 'psql', '-XAtqc', sql])).stdout.trim();
  const logIn = (password: string) =>
    psql('SELECT current_user', 'PGHOST=127.0.0.1', 'PGDATABASE=postgres', `PGUSER=${ROLE}`, `PGPASSWORD=${password}`);
  const probe =
    'cd /; setpriv --reuid=postgres psql -XAtc "SELECT rolname FROM pg_roles UNION ALL SELECT datname FROM pg_database"';
  const inside = { maintenance_db: DATABASE };
  const privileges = (verb: string, object_type: string, object_name: string, args = {}): State => [
    `postgres_privileges.${verb}`,
    { name: ROLE, object_type, object_name, ...inside, ...args },
  ];

  beforeAll(async () => {
    await box.sh('install -do postgres /run/postgresql /var/lib/pg');
    const asPostgres =
      'cd /; setpriv --reuid=postgres --regid=postgres --init-groups $(ls -d /usr/lib/postgresql/*/bin | tail -1)';
    await box.sh(`${asPostgres}/initdb --no-sync --auth-local=peer --auth-host=md5 /var/lib/pg`);
    await box.start(`${asPostgres}/postgres -D /var/lib/pg -F -c log_statement=all`, 'pg_isready');
  });

  it('creates roles, a database, a schema and an extension, whatever their names', async () => {
    const { applied } = await box.converge(
      sls(
        ['postgres_group.present', { name: 'Readers' }],
        [
          'postgres_user.present',
          { name: ROLE, password: PASSWORD, createdb: true, groups: 'Readers', valid_until: '2999-01-01' },
        ],
        ['postgres_database.present', { name: DATABASE, encoding: 'utf-8', template: 'template0' }],
        ['postgres_schema.present', { name: 'My.Schema', dbname: DATABASE, owner: ROLE }],
        ['postgres_extension.present', { name: 'uuid-ossp', schema: 'My.Schema', ...inside }],
      ),
      { probe },
    );
    expect(applied[1]?.changes).toEqual({ [ROLE]: 'Present' });
    expect(await logIn(PASSWORD)).toBe(ROLE);
    expect(await box.sh('cat /run/daemon.*')).not.toContain('pä');
  });

  it('changes a role, and grants', async () => {
    const objects = `CREATE TABLE "a'b" (id serial); CREATE TABLE two (); CREATE FUNCTION f(int) RETURNS int AS 'SELECT 1' LANGUAGE sql`;
    await psql(objects, `PGDATABASE=${DATABASE}`);
    const { predicted, applied } = await box.converge(
      sls(
        ['postgres_user.present', { name: ROLE, password: 'another', encrypted: 'md5', createdb: false }],
        privileges('present', 'table', 'ALL', { privileges: ['select', 'INSERT'] }),
        privileges('present', 'database', DATABASE, { privileges: ['ALL'], grant_option: true }),
        privileges('present', 'function', 'f(integer)', { privileges: ['EXECUTE'] }),
        privileges('present', 'group', 'pg_monitor'),
        privileges('absent', 'database', DATABASE, { name: 'PUBLIC', privileges: ['TEMP'] }),
      ),
    );
    expect(predicted[0]?.changes).toEqual({ [ROLE]: { createdb: false, password: true } });
    expect(applied[0]?.changes).toEqual({ [ROLE]: { createdb: false, password: true } });
    expect([await logIn('another'), await logIn(PASSWORD)]).toEqual([ROLE, '']);
    const granted = `SELECT count(*) FROM information_schema.table_privileges WHERE grantee LIKE '-o%'`;
    expect(await psql(granted, `PGDATABASE=${DATABASE}`)).toBe('4');
  });

  it('hands a database over, and says why it refuses', async () => {
    const results = await box.apply(
      sls(
        ['postgres_database.present', { name: DATABASE, owner: 'Readers', owner_recurse: true }],
        ['postgres_database.present', { name: DATABASE, encoding: 'LATIN1' }],
        privileges('present', 'table', 'two', { privileges: ['SELECT ON two TO public; --'] }),
        privileges('present', 'table', 'missing', { privileges: ['SELECT'] }),
        ['postgres_user.present', { name: 'x'.repeat(64) }],
        ['postgres_user.absent', { name: ROLE, db_host: '/var/lib/pg' }],
      ),
    );
    const causes = ['wrong parameters', 'Invalid privilege', 'does not exist', '63 bytes', 'connection'];
    const failures = causes.map((cause) => ({ result: false, comment: expect.stringContaining(cause) }));
    expect(results).toMatchObject([{ result: true }, ...failures]);
    expect(await psql(`SELECT tableowner FROM pg_tables WHERE tablename = 'two'`, `PGDATABASE=${DATABASE}`)).toBe(
      'Readers',
    );
  });

  it('has execution functions', async () => {
    const rows = await box.call('postgres.psql_query', `SELECT E'a,"b"\\nc' AS text, true AS flag, NULL AS nothing;`);
    expect(rows).toEqual([{ text: 'a,"b"\nc', flag: 't', nothing: '' }]);
    expect(await box.call('postgres.user_list')).toMatchObject({
      Readers: { 'can login': false },
      [ROLE]: { groups: ['Readers', 'pg_monitor'] },
    });
  });

  it('removes, and finds nothing in a database that is gone', async () => {
    await box.converge(
      sls(
        ['postgres_extension.absent', { name: 'uuid-ossp', ...inside }],
        ['postgres_schema.absent', { name: 'My.Schema', dbname: DATABASE }],
        privileges('absent', 'table', 'two', { privileges: ['ALL'] }),
        ['postgres_database.absent', { name: DATABASE }],
        ['postgres_user.absent', { name: ROLE }],
      ),
      { probe },
    );
  });

  it('takes False for an argument that is left out, and a kind of object in capitals', async () => {
    await box.converge(
      sls(
        ['postgres_user.present', { name: 'plain', groups: false, default_password: false, db_host: false }],
        ['postgres_database.present', { name: 'plaindb', owner: false, tablespace: false, user: '' }],
        [
          'postgres_privileges.present',
          { name: 'plain', object_type: 'DATABASE', object_name: 'plaindb', privileges: 'create' },
        ],
      ),
    );
    expect(await psql("SELECT rolpassword IS NULL FROM pg_authid WHERE rolname = 'plain'")).toBe('t');
  });

  it('creates, alters and removes a tablespace and a cluster', async () => {
    const version = await box.sh('install -do postgres /srv/cold; ls /usr/lib/postgresql | tail -1');
    const space = { name: "co'ld", directory: '/srv/cold/' };
    const cluster = { name: 'second', version };
    await box.converge(
      sls(
        ['postgres_tablespace.present', { ...space, options: { seq_page_cost: 1.5 } }],
        ['postgres_cluster.present', { ...cluster, port: 5544, data_checksums: true }],
      ),
    );
    const [altered] = await box.apply(['postgres_tablespace.present', { ...space, options: { seq_page_cost: 1 } }]);
    expect(altered?.changes).toEqual({ "co'ld": { options: { seq_page_cost: 1 } } });
    expect(await box.sh('pg_lsclusters')).toMatch(/second +5544/);
    const gone = await box.apply(
      sls(['postgres_tablespace.absent', { name: space.name }], ['postgres_cluster.absent', cluster]),
    );
    expect(gone.map(({ changes }) => changes)).toEqual([{ "co'ld": 'Absent' }, { second: 'Absent' }]);
  });

  it('removes and adds a language, and makes a data folder', async () => {
    const language = (verb: string) => box.call(`postgres.language_${verb}`, 'plpgsql', 'postgres');
    expect([await language('remove'), await language('exists'), await language('create')]).toEqual([true, false, true]);
    expect(await box.call('postgres.language_list', 'postgres')).toMatchObject({ plpgsql: 'plpgsql' });
    await box.sh(`install -do postgres /srv/data
      echo "postgres.bins_dir: $(ls -d /usr/lib/postgresql/*/bin | tail -1)" >/etc/salt/minion.d/pg.conf`);
    const init = () => box.call('postgres.datadir_init', '/srv/data', 'password=first-word', 'checksums=True');
    expect([await init(), await init()]).toEqual([true, false]);
    expect(await box.read('/srv/data/pg_hba.conf')).toMatch(/^local +all +all +password/m);
  });
});
