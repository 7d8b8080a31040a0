import {
  type Args,
  blocked,
  type Context,
  defineState,
  failed,
  type Plan,
  param,
  pending,
  type StateModule,
  settled,
} from '@brine/sdk';
import { Dict, dict, isDict, str } from '@brine/value';
import { predicting } from '../shared/commands/prerequisites.ts';
import { isFile } from '../shared/fs/paths.ts';
import { overwriteFile } from '../shared/fs/write.ts';
import { optionalText } from '../shared/optional.ts';
import { saltenvParam } from '../shared/sources/params.ts';
import { connectionParams, Mysql } from './client.ts';
import { findDatabase } from './databases.ts';
import { readScript, runQuery } from './query.ts';

const target = { name: param.text('Not used.'), database: param.text('The database.') };
const storing = {
  output: optionalText('A file to write the result to, or `grain`.'),
  grain: optionalText('With `output: grain`, the grain.'),
  key: optionalText('A key in that grain.'),
  overwrite: param.flag('With False, the SQL is not run if its output is there already.').default(true),
};
const checking = {
  check_db_exists: param.flag('Fail unless the database exists.').default(true),
  client_flags: param.ignored('Several statements are always allowed.'),
  ...connectionParams,
};

type Settings = Args<typeof target & typeof storing & typeof checking>;

async function planQuery(context: Context, args: Settings, readSql: () => Promise<string>): Promise<Plan> {
  const { database, output, key } = args;
  const grain = output === 'grain' ? args.grain : undefined;
  if (output === 'grain' && !grain) return failed("Error: output type 'grain' needs the grain parameter");
  const current = context.grains.get(grain ?? null);
  const siblings = isDict(current) ? current : new Dict();
  const isStored = grain ? (key ? siblings.has(key) : current !== undefined) : output && isFile(output);
  const place = grain ? `grain: ${grain}${key ? `:${key}` : ''}` : output;
  if (isStored && !args.overwrite) return settled(`No execution needed. The output is already in ${place}`);
  const mysql = new Mysql(context, args);
  const expected = `Query would execute, ${place ? `storing result in ${place}` : 'not storing result'}`;
  const exists = await findDatabase(mysql, database);
  if (!exists && args.check_db_exists) return blocked(`Database ${database} is not present`, expected);

  return pending(expected, {}, async () => {
    const ran = await runQuery(mysql, { database: exists ? database : '', query: await readSql() });
    const rows = ran.results?.map((row) => new Dict(row.map((cell, at) => [ran.columns?.[at] ?? '', cell])));
    const result = dict({ ...ran, ...(rows && { results: rows }) });
    if (grain) await context.call('grains.setval', [grain, key ? siblings.copy().set(key, result) : result]);
    else if (output) {
      const fields = (rows ?? [result]).flatMap((row) => [...row]);
      await overwriteFile(context, output, fields.map(([column, cell]) => `${str(column)}:${str(cell)}\n`).join(''));
    }
    return { comment: str(result), changes: { query: place ? `Executed. Output into ${place}` : 'Executed' } };
  });
}

export const queryStates: StateModule = {
  doc: 'Runs SQL on MySQL and MariaDB. Use `unless`, `onchanges` or `overwrite` so that it does not run every time.',
  functions: predicting(() => 'Query would execute', {
    run: defineState({
      doc: 'Runs SQL.',
      params: { ...target, query: param.text('The SQL.'), ...storing, ...checking },
      plan: (args, context) => planQuery(context, args, async () => args.query),
    }),
    run_file: defineState({
      doc: 'Runs a file of SQL.',
      params: { ...target, query_file: param.text('Its path or URL.'), ...storing, saltenv: saltenvParam, ...checking },
      plan: (args, context) => planQuery(context, args, () => readScript(context, args.query_file, args.saltenv)),
    }),
  }),
};
