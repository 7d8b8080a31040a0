import { normalize } from 'node:path';
import { failed, param, type StateModule, settled } from '@brine/sdk';
import { Dict, str } from '@brine/value';
import { planAction, planRemoval } from '../shared/action-plan.ts';
import { databaseParams } from './databases.ts';
import { postgresState } from './params.ts';
import type { Psql } from './psql.ts';
import { clause, identifier, literal } from './sql.ts';

export const tablespaceParams = {
  name: param.text('The tablespace.'),
  location: param.text("Its folder, which must exist and belong to the server's account."),
  options: param.dict('Settings such as `seq_page_cost`.').default(new Dict()).unlessEmpty(),
  owner: databaseParams.owner,
};

export const listTablespaces = (
  psql: Psql,
): Promise<Map<string, Record<'Owner' | 'ACL' | 'Opts' | 'Location', string>>> =>
  psql.byName(`SELECT spcname AS name, pg_get_userbyid(spcowner) AS "Owner", coalesce(spcacl::text, '') AS "ACL",
    coalesce(spcoptions::text, '') AS "Opts", pg_tablespace_location(oid) AS "Location" FROM pg_tablespace`);

const settings = (keyword: string, options: Dict): string =>
  options.size === 0
    ? ''
    : ` ${keyword} (${Array.from(options, ([key, value]) => `${identifier(str(key))} = ${literal(str(value))}`).join(', ')})`;

export function createTablespace(
  psql: Psql,
  { name, location, options, owner }: { name: string; location: string; options: Dict; owner: string | undefined },
): Promise<string> {
  const details = `${clause('OWNER', identifier, owner)} LOCATION ${literal(location)}${settings('WITH', options)}`;
  return psql.run(`CREATE TABLESPACE ${identifier(name)}${details}`);
}

type Alteration = Partial<Record<'new_name' | 'new_owner' | 'reset_option', string | undefined>> & { set_option: Dict };

export function alterTablespace(psql: Psql, name: string, alteration: Alteration): Promise<void> {
  const actions = [
    clause('OWNER TO', identifier, alteration.new_owner),
    settings('SET', alteration.set_option),
    clause('RESET', (option) => `(${identifier(option)})`, alteration.reset_option),
    clause('RENAME TO', identifier, alteration.new_name),
  ];
  return psql.transaction(actions.filter(Boolean).map((action) => `ALTER TABLESPACE ${identifier(name)}${action}`));
}

export const dropTablespace = (psql: Psql, name: string): Promise<string> =>
  psql.run(`DROP TABLESPACE ${identifier(name)}`);

const { name, location: directory, options, owner } = tablespaceParams;

export const tablespaceStates: StateModule = {
  doc: "PostgreSQL's tablespaces.",
  functions: {
    present: postgresState(
      'Makes sure that a tablespace exists.',
      'Tablespace {} is set to be created',
      { name, directory, options, owner },
      async (psql, args) => {
        const subject = `Tablespace ${args.name}`;
        const found = (await listTablespaces(psql)).get(args.name);
        if (!found) {
          return planAction(
            args.name,
            'Present',
            [
              `${subject} is set to be created`,
              `The tablespace ${args.name} has been created`,
              `${subject} failed to be created`,
            ],
            () => createTablespace(psql, { ...args, location: args.directory }),
          );
        }
        if (normalize(`${found.Location}/`) !== normalize(`${args.directory}/`)) {
          return failed(`${subject} is in ${found.Location}, and cannot be moved without being dropped`);
        }
        const current = found.Opts.slice(1, -1).split(',');
        const set_option = new Dict(
          [...args.options].filter(([key, value]) => !current.includes(`${str(key)}=${str(value)}`)),
        );
        const new_owner = args.owner === found.Owner ? undefined : args.owner;
        if (!new_owner && set_option.size === 0) return settled(`${subject} is already present`);
        return planAction(
          args.name,
          { ...(new_owner && { owner: new_owner }), ...(set_option.size > 0 && { options: set_option }) },
          [`${subject} is set to be altered`, `${subject} has been altered`, `${subject} failed to be altered`],
          () => alterTablespace(psql, args.name, { new_owner, set_option }),
        );
      },
    ),
    absent: postgresState(
      'Makes sure that a tablespace does not exist. One that is not empty is an error.',
      'Tablespace {} is set to be removed',
      { name },
      async (psql, args) =>
        planRemoval(args.name, `Tablespace ${args.name}`, (await listTablespaces(psql)).has(args.name), () =>
          dropTablespace(psql, args.name),
        ),
    ),
  },
};
