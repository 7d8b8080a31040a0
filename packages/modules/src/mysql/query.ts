import { readFile } from 'node:fs/promises';
import type { Context } from '@brine/sdk';
import type { PlainRecord } from '@brine/value';
import { fetchSource } from '../shared/sources/sources.ts';
import { Mysql } from './client.ts';

const GIVES_ROWS = /^[\s(]*(SELECT|SHOW|DESC|DESCRIBE|EXPLAIN|WITH)\b/i;

export type QueryResult = PlainRecord & { columns?: string[]; results?: string[][] };

export async function runQuery(server: Mysql, args: { database: string; query: string }): Promise<QueryResult> {
  const mysql = new Mysql(server.context, { ...server.connection, connection_db: args.database });
  const started = performance.now();
  const givesRows = GIVES_ROWS.test(args.query);
  const sql = givesRows ? args.query : `${args.query}\n;SELECT ROW_COUNT()`;
  // The user's SQL is written for the server's own mode.
  const [columns = [], ...results] = await mysql.table(sql, '');
  const seconds = (performance.now() - started) / 1000;
  const time = { 'query time': { human: `${seconds.toFixed(2)}s`, raw: seconds.toFixed(5) } };
  if (givesRows) return { ...time, 'rows returned': results.length, columns, results };
  return { ...time, 'rows affected': Number(results.at(-1)?.[0]) };
}

export async function readScript(context: Context, source: string, saltenv?: string): Promise<string> {
  return new TextDecoder().decode(await readFile(await fetchSource(context, source, { skipVerify: true, saltenv })));
}
