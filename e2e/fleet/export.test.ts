import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { REPOSITORY } from '../support/commands.ts';
import { DATABASE_PASSWORD, DatabaseServer } from '../support/databases.ts';
import { Fleet } from '../support/fleet.ts';
import { twoMasters } from '../support/masters.ts';
import { describeNeeding } from '../support/sandbox.ts';

const manual = readFileSync(join(REPOSITORY, 'docs/audit-trail.md'), 'utf8');
const [PGJSONB, MYSQL] = Array.from(manual.matchAll(/```sql\n(.*?);\n```/gs), ([, sql]) => sql);
const LOCAL_CACHE = `
  CREATE TABLE jids (jid varchar(20) PRIMARY KEY, started timestamptz, tgt_type text NOT NULL, cmd text NOT NULL,
    tgt text NOT NULL, kwargs text NOT NULL, ret text NOT NULL, username text NOT NULL, arg text NOT NULL, fun text NOT NULL);
  CREATE TABLE salt_returns (added timestamptz, fun text NOT NULL, jid varchar(20) NOT NULL, return text NOT NULL,
    id text NOT NULL, success boolean)`;
const SECRET = 'Xk29-vqTz81-Lm0w';
const PILLAR = { 'pillar/top.sls': "base: {'*': [db]}", 'pillar/db.sls': `db_password: ${SECRET}` };
const printing = (bytes: number) => ['cmd.run', `head -c ${bytes} /dev/zero | tr '\\0' x`, 'python_shell=True'];
const slowly = { interval: 200 };

describeNeeding('an export to databases', { programs: ['pg_createcluster', 'mariadbd', 'redis-server'] }, () => {
  let postgres: DatabaseServer;
  let mariadb: DatabaseServer;
  beforeAll(async () => {
    [postgres, mariadb] = await Promise.all([DatabaseServer.postgres(), DatabaseServer.mariadb()]);
  });
  afterAll(() => Promise.all([postgres?.end(), mariadb?.end()]));

  /** Makes a database, and gives the options that lead to it. */
  async function database(server: DatabaseServer, db: string, schema: string, prefix: string, pass = 'pass') {
    await server.sql(`CREATE DATABASE ${db}`);
    await server.sql(schema, db);
    const options = { host: '127.0.0.1', port: server.port, db, [pass]: DATABASE_PASSWORD };
    return Object.fromEntries(Object.entries(options).map(([name, value]) => [`${prefix}.${name}`, value]));
  }

  test("fills Salt's tables with the masked view, whatever a result holds", async () => {
    const master = {
      master_job_cache: 'multi_returner',
      multi_returner: ['local_cache', 'pgjsonb'],
      ext_job_cache: 'mysql',
      event_return: ['postgres', 'mysql'],
      event_return_blacklist: ['salt/auth'],
      archive_jobs: true,
      ...(await database(postgres, 'a', PGJSONB, 'returner.pgjsonb')),
      ...(await database(postgres, 'b', PGJSONB.replaceAll('jsonb', 'text'), 'returner.postgres', 'passwd')),
      ...(await database(mariadb, 'a', MYSQL, 'mysql')),
    };
    await postgres.sql(
      `INSERT INTO jids VALUES ('old', '{}'); INSERT INTO salt_returns VALUES ('f', 'old', '1', 'm', 'true', '{}', '2001-01-01')`,
      'a',
    );
    const fleet = await Fleet.start({ minions: ['web1'], master, files: PILLAR });
    const odd = `it's "🙂"; -- ?`;
    const echo = await fleet.submit('web1', 'test.arg', odd, `x ${SECRET}`, '"a\\0b"', 'n=1.0');
    const large = await fleet.submit('web1', ...printing(600_000));
    const huge = await fleet.submit('web1', ...printing(1_500_000));
    await fleet.call('web1', 'event.send', 'site/deployed', `{note: ${SECRET}}`);

    const results = (jids: string[], columns: string) =>
      `SELECT ${columns} FROM salt_returns WHERE jid IN ('${jids.join("','")}') ORDER BY jid`;
    await expect
      .poll(() => postgres.sql(results([large, huge], "length(return #>> '{}')"), 'a'), slowly)
      .toEqual([['600000'], ['1500000']]);
    await expect
      .poll(() => mariadb.sql(results([large, huge], 'length(`return`)'), 'a'), slowly)
      .toEqual([['600002'], ['15']]);
    await expect
      .poll(() => fleet.master.stderr)
      .toContain(`mysql got the result ${huge} of web1 without its long fields`);

    for (const [server, success] of [
      [postgres, 'true'],
      [mariadb, '1'],
    ] as const) {
      const [[fun, id, succeeded, full]] = await server.sql(results([echo], 'fun, id, success, full_ret'), 'a');
      expect([fun, id, succeeded]).toEqual(['test.arg', 'web1', success]);
      expect(JSON.parse(full)).toMatchObject({
        jid: echo,
        retcode: 0,
        return: { args: [odd, 'x **********', 'a\ufffdb'] },
      });
      const [[, load]] = await server.sql(`SELECT * FROM jids WHERE jid = '${echo}'`, 'a');
      expect(JSON.parse(load)).toMatchObject({
        fun: 'test.arg',
        tgt: 'web1',
        tgt_type: 'glob',
        user: expect.any(String),
      });
      expect(load + full).not.toContain(SECRET);
      const funs = async () => (await server.sql('SELECT fun FROM salt_returns', 'a')).flat();
      await expect.poll(funs, slowly).toEqual(expect.arrayContaining(['runner.manage.up', 'event.send']));
    }
    for (const [server, name] of [
      [postgres, 'b'],
      [mariadb, 'a'],
    ] as const) {
      const events = async () => Object.fromEntries(await server.sql('SELECT tag, data FROM salt_events', name));
      await expect
        .poll(events, slowly)
        .toHaveProperty('site/deployed', expect.stringContaining('"note": "**********"'));
      const tags = Object.keys(await events());
      expect(tags).toEqual(expect.arrayContaining([`salt/job/${echo}/new`, `salt/job/${echo}/ret/web1`]));
      expect(tags).not.toContain('salt/auth');
    }
    const old = "SELECT count(*) FROM jids WHERE jid = 'old' UNION ALL SELECT count(*) FROM salt_returns_archive";
    expect(await postgres.sql(old, 'a')).toEqual([['0'], ['1']]);
  });

  test('loses and doubles nothing through outages of the database and of either master', async () => {
    const master = {
      master_job_cache: 'postgres_local_cache',
      event_return: 'pgjsonb',
      ...(await database(postgres, 'c', LOCAL_CACHE, 'master_job_cache.postgres', 'passwd')),
      ...(await database(postgres, 'd', PGJSONB, 'returner.pgjsonb')),
    };
    // A commit that is slow, so that its master can be killed after the server has it and before it hears so.
    const slowCommit = `CREATE FUNCTION slow() RETURNS trigger AS 'BEGIN PERFORM pg_sleep(3); RETURN NULL; END' LANGUAGE plpgsql;
      CREATE CONSTRAINT TRIGGER slow AFTER INSERT ON salt_returns INITIALLY DEFERRED
      FOR EACH ROW WHEN (NEW.fun = 'test.true') EXECUTE FUNCTION slow()`;
    await postgres.sql(slowCommit, 'c');
    const { a, b } = await twoMasters('redis', { master });
    a.startMinion('web1');
    b.startMinion('web2');
    await a.waitForUp(['web1', 'web2']);

    await postgres.stop();
    for (const fleet of [a, b]) expect(await fleet.salt('*', 'test.ping')).toEqual({ web1: true, web2: true });
    await expect.poll(() => a.master.stderr + b.master.stderr).toMatch(/export to pgjsonb failed.*ECONNREFUSED/);
    await postgres.start();
    await a.salt('web1', 'test.true');
    const committing = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    await expect.poll(() => postgres.sql(committing), slowly).toEqual([['1']]);
    await Promise.all([a.master.kill(), b.master.kill()]);
    await Promise.all([a.startMaster(), b.startMaster()]);
    await b.waitForUp(['web1', 'web2']);
    await b.salt('web2', 'test.echo', 'last');

    const counts = (sql: string, name: string) =>
      expect.poll(() => postgres.sql(`${sql} GROUP BY 1 ORDER BY 1`, name), slowly);
    const expected = [
      ['test.echo', '1'],
      ['test.ping', '4'],
      ['test.true', '1'],
    ];
    await counts("SELECT fun, count(*) FROM salt_returns WHERE fun LIKE 'test.%'", 'c').toEqual(expected);
    await counts("SELECT data->>'fun', count(*) FROM salt_events WHERE tag LIKE 'salt/job/%/ret/%'", 'd').toEqual(
      expected,
    );
    expect(await postgres.sql("SELECT tgt, arg FROM jids WHERE fun = 'test.echo'", 'c')).toEqual([
      ['web2', '["last"]'],
    ]);
  });
});

const LEDGER = `import json

def _write(*line):
    with open("@ROOT@/out/" + __opts__["__role"], "a") as ledger:
        print(json.dumps(line), file=ledger)

def save_load(jid, load, minions=None):
    _write("job", load["fun"], minions)

def returner(ret):
    if ret["return"] == "poison":
        raise ValueError("not that one")
    _write("result", ret["id"], ret["return"])

def event_return(events):
    _write("events", [event["tag"] for event in events])
`;

describeNeeding("an export to a tree's own returner", { programs: ['python3'] }, () => {
  test('waits for its file, outlasts its failures, and is not held up by one entry', async () => {
    const fleet = await Fleet.create({
      files: {
        ...PILLAR,
        'states/_returners/ledger.py': LEDGER,
        'more/second.py': LEDGER.replace('__opts__["__role"]', '"second"'),
      },
    });
    fleet.configureMaster({
      master_job_cache: 'ledger',
      event_return: ['second', 'rawfile_json'],
      event_return_whitelist: ['salt/minion/*'],
      returner_dirs: [fleet.path('more')],
      'rawfile_json.filename': fleet.path('out/raw'),
    });
    await fleet.startMaster();
    fleet.startMinion('web1');
    await fleet.waitForUp(['web1']);
    await expect.poll(() => fleet.master.stderr).toMatch(/export to ledger failed.*saltutil.sync_returners/);
    await fleet.salt('web1', 'test.echo', 'poison');
    await fleet.salt('web1', 'saltutil.sync_returners');
    await fleet.salt('--return', 'ledger', 'web1', 'test.echo', `is ${SECRET}`);
    expect(await fleet.runner('saltutil.sync_returners')).toEqual(['returners.ledger']);

    const result = '["result", "web1", "is **********"]';
    await expect.poll(() => fleet.read('out/master')).toContain(`["job", "test.echo", ["web1"]]\n${result}`);
    expect(fleet.master.stderr).toMatch(/_returners\/ledger.py, line \d+: ValueError: not that one/);
    expect(fleet.read('out/minion')).toBe(`${result}\n`);
    await expect.poll(() => fleet.read('out/second')).toBe('["events", ["salt/minion/web1/start"]]\n');
    expect(JSON.parse(fleet.read('out/raw'))).toMatchObject({ tag: 'salt/minion/web1/start', data: { id: 'web1' } });
  });
});
