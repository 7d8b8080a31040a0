import { type Args, param } from '@brine/sdk';
import { optionalText } from '../shared/optional.ts';
import type { Psql } from './psql.ts';
import { clause, identifier, literal } from './sql.ts';

export const databaseParams = {
  tablespace: optionalText('Its default tablespace.'),
  encoding: optionalText('Its encoding.'),
  lc_collate: optionalText('Its collation.'),
  lc_ctype: optionalText('Its character classes.'),
  owner: optionalText('The role that owns it.'),
  template: optionalText('The database to copy.'),
};
export const owner_recurse = param.flag('A new owner also gets the objects in it.').default(false);

type DatabaseSettings = Partial<Args<typeof databaseParams>>;
type Database = Record<'Owner' | 'Encoding' | 'Collate' | 'Ctype' | 'Access privileges' | 'Tablespace', string>;

export const listDatabases = (psql: Psql): Promise<Map<string, Database>> =>
  psql.byName(`SELECT datname AS name, pg_get_userbyid(datdba) AS "Owner", pg_encoding_to_char(encoding) AS "Encoding",
    datcollate AS "Collate", datctype AS "Ctype", coalesce(datacl::text, '') AS "Access privileges",
    spcname AS "Tablespace" FROM pg_database JOIN pg_tablespace t ON t.oid = dattablespace ORDER BY 1`);

export function createDatabase(psql: Psql, name: string, settings: DatabaseSettings): Promise<string> {
  const options = [
    clause('OWNER', identifier, settings.owner),
    clause('TEMPLATE', identifier, settings.template),
    clause('ENCODING', literal, settings.encoding),
    clause('LC_COLLATE', literal, settings.lc_collate),
    clause('LC_CTYPE', literal, settings.lc_ctype),
    clause('TABLESPACE', identifier, settings.tablespace),
  ];
  return psql.run(`CREATE DATABASE ${identifier(name)}${options.join('')}`);
}

/** Hands over the schemas, relations and routines, but not those that belong to an extension or follow a table. */
export async function handOver(psql: Psql, owner: string): Promise<void> {
  const objects = await psql.rows<{ target: string }>(`SELECT target FROM (
      SELECT 'SCHEMA ' || quote_ident(nspname) AS target, oid, oid AS space, tableoid FROM pg_namespace
      UNION ALL SELECT 'TABLE ' || oid::regclass, oid, relnamespace, tableoid FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'S', 'f')
      UNION ALL SELECT 'ROUTINE ' || oid::regprocedure, oid, pronamespace, tableoid FROM pg_proc
    ) o JOIN pg_namespace n ON n.oid = space WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = o.tableoid AND objid = o.oid
      AND (deptype = 'e' OR deptype IN ('a', 'i') AND refobjsubid > 0))`);
  await psql.transaction(objects.map(({ target }) => `ALTER ${target} OWNER TO ${identifier(owner)}`));
}

export async function alterDatabase(
  psql: Psql,
  name: string,
  settings: DatabaseSettings,
  recurse: boolean,
): Promise<void> {
  const { owner, tablespace } = settings;
  if (owner && recurse) await handOver(psql.in(name), owner);
  if (owner) await psql.run(`ALTER DATABASE ${identifier(name)} OWNER TO ${identifier(owner)}`);
  if (tablespace) await psql.run(`ALTER DATABASE ${identifier(name)} SET TABLESPACE ${identifier(tablespace)}`);
}

export const dropDatabase = (psql: Psql, name: string): Promise<string> =>
  psql.run(`DROP DATABASE ${identifier(name)}`);

export const listSchemas = (psql: Psql): Promise<Map<string, Record<'owner' | 'acl', string>>> =>
  psql.byName(
    `SELECT nspname AS name, pg_get_userbyid(nspowner) AS owner, coalesce(nspacl::text, '') AS acl FROM pg_namespace`,
  );

export const createSchema = (psql: Psql, name: string, owner: string | undefined): Promise<string> =>
  psql.run(`CREATE SCHEMA ${identifier(name)}${clause('AUTHORIZATION', identifier, owner)}`);

export const dropSchema = (psql: Psql, name: string): Promise<string> => psql.run(`DROP SCHEMA ${identifier(name)}`);
