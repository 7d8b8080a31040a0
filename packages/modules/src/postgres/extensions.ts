import { type Args, param } from '@brine/sdk';
import { optionalText } from '../shared/optional.ts';
import { flag } from './params.ts';
import type { Psql } from './psql.ts';
import { clause, identifier, literal } from './sql.ts';

export const extensionParams = {
  name: param.text('The extension.'),
  if_not_exists: param.ignored('An extension that exists is never an error.'),
  schema: optionalText('The schema for its objects.'),
  ext_version: optionalText('Its version.'),
  from_version: optionalText('Before PostgreSQL 13: the loose objects that a new extension takes over.'),
};

export const dropParams = {
  name: extensionParams.name,
  if_exists: param.ignored('A missing extension is never an error.'),
  restrict: param.ignored('That is the default.'),
  cascade: flag('Also drop what depends on it.'),
};

export const installedExtensions = (psql: Psql): Promise<Map<string, Record<'extversion' | 'schema_name', string>>> =>
  psql.byName(`SELECT extname AS name, extname, extversion, extrelocatable, nspname AS schema_name
    FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace`);

export const availableExtensions = (psql: Psql): ReturnType<Psql['byName']> =>
  psql.byName('SELECT * FROM pg_available_extensions');

/** What it takes to have the extension as asked. */
export async function extensionSteps(
  psql: Psql,
  { name, schema, ext_version, from_version }: Args<typeof extensionParams>,
): Promise<{ isNew: boolean; statements: string[] }> {
  const found = (await installedExtensions(psql)).get(name);
  const subject = `EXTENSION ${identifier(name)}`;
  if (!found) {
    const options =
      clause('SCHEMA', identifier, schema) +
      clause('VERSION', literal, ext_version) +
      clause('FROM', literal, from_version);
    return { isNew: true, statements: [`CREATE ${subject}${options}`] };
  }
  const changes = [
    schema === found.schema_name ? '' : clause('SET SCHEMA', identifier, schema),
    ext_version === found.extversion ? '' : clause('UPDATE TO', literal, ext_version),
  ];
  return { isNew: false, statements: changes.filter(Boolean).map((change) => `ALTER ${subject}${change}`) };
}

export const dropExtension = (psql: Psql, { name, cascade }: Args<typeof dropParams>): Promise<string> =>
  psql.run(`DROP EXTENSION IF EXISTS ${identifier(name)}${cascade ? ' CASCADE' : ''}`);
