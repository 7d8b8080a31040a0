import { ExecutionError, param } from '@brine/sdk';
import { optionalText } from '../shared/optional.ts';
import type { Mysql, Row } from './client.ts';
import { identifier, literal } from './sql.ts';

export const databaseParams = {
  name: param.text('The database.'),
  character_set: optionalText('Its default character set.'),
  collate: optionalText('Its default collation.'),
};

export async function findDatabase(mysql: Mysql, name: string): Promise<Row | undefined> {
  const [found] =
    await mysql.rows(`SELECT DEFAULT_CHARACTER_SET_NAME AS character_set, DEFAULT_COLLATION_NAME AS \`collate\`
    FROM information_schema.SCHEMATA WHERE CAST(SCHEMA_NAME AS BINARY) = IF(@@lower_case_table_names = 1, LOWER(${literal(name)}), ${literal(name)})`);
  return found;
}

export async function writeDatabase(
  mysql: Mysql,
  verb: 'CREATE' | 'ALTER',
  { name, character_set, collate }: { name: string; character_set: string | undefined; collate: string | undefined },
): Promise<void> {
  const options = [
    character_set && `CHARACTER SET ${literal(character_set)}`,
    collate && `COLLATE ${literal(collate)}`,
  ];
  await mysql.run(`${verb} DATABASE ${identifier(name)} ${options.filter(Boolean).join(' ')}`);
}

export async function dropDatabase(mysql: Mysql, name: string): Promise<void> {
  if (/^(mysql|information_schema)$/i.test(name))
    throw new ExecutionError(`The server's own database ${name} may not be removed`);
  await mysql.run(`DROP DATABASE ${identifier(name)}`);
}
