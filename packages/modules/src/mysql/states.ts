import {
  type Args,
  type Param,
  type Params,
  type Plan,
  param,
  type StateFunction,
  type StateModule,
  settled,
  unlessBlocked,
} from '@brine/sdk';
import { planAction, planRemoval } from '../shared/action-plan.ts';
import { type Connection, connectionParams, Mysql } from './client.ts';
import { databaseParams, dropDatabase, findDatabase, writeDatabase } from './databases.ts';
import {
  addGrant,
  type GrantArgs,
  grantParams,
  hasGrant,
  meetsTls,
  revocations,
  revokeGrant,
  ssl_option,
} from './grants.ts';
import {
  credentialParams,
  credentialsMatch,
  dropUser,
  findUser,
  hasSecret,
  host,
  requireCredentials,
  writeUser,
} from './users.ts';

/** `expected` is what a dry run says, with `{}` for the name, while the server cannot be asked. */
function mysqlState<P extends Params & { name: Param<string> }>(
  doc: string,
  expected: string,
  params: P,
  plan: (mysql: Mysql, args: Args<P>) => Promise<Plan>,
): StateFunction {
  return {
    doc,
    params: { ...params, ...connectionParams },
    plan: (args, context) =>
      unlessBlocked(
        expected.replace('{}', () => String(args.name)),
        () => plan(new Mysql(context, args as Connection), args as Args<P>),
      ),
  };
}

const user = { name: param.text('The user.'), host };

export const userStates: StateModule = {
  doc: 'Users of MySQL and MariaDB.',
  functions: {
    present: mysqlState(
      'Makes sure that a user exists, with a password.',
      'User {} is set to be added',
      { ...user, ...credentialParams },
      async (mysql, args) => {
        requireCredentials(args);
        const who = { user: args.name, host: args.host };
        const label = `${args.name}@${args.host}`;
        const found = await findUser(mysql, who);
        if (!found) {
          const how = hasSecret(args) ? '' : ' with passwordless login';
          return planAction(
            args.name,
            'Present',
            [
              `User ${label} is set to be added${how}`,
              `The user ${label} has been added${how}`,
              `Failed to create user ${label}`,
            ],
            () => writeUser(mysql, 'CREATE', who, args),
          );
        }
        if (await credentialsMatch(mysql, found, args)) {
          return settled(
            `User ${label} is already present with ${hasSecret(args) ? 'the desired password' : 'passwordless login'}`,
          );
        }
        const subject = `Password for user ${label}`;
        const verb = hasSecret(args) ? 'changed' : 'cleared';
        return planAction(
          args.name,
          'Updated',
          [
            `${subject} is set to be ${verb}`,
            `${subject} has been ${verb}`,
            `Failed to ${hasSecret(args) ? 'change' : 'clear'} password for user ${label}`,
          ],
          () => writeUser(mysql, 'ALTER', who, args),
        );
      },
    ),
    absent: mysqlState(
      'Makes sure that a user does not exist.',
      'User {} is set to be removed',
      user,
      async (mysql, args) => {
        const who = { user: args.name, host: args.host };
        return planRemoval(args.name, `User ${args.name}@${args.host}`, await findUser(mysql, who), () =>
          dropUser(mysql, who),
        );
      },
    ),
  },
};

/** Servers report `utf8` under its newer name. */
const isOther = (wanted: string | undefined, found = ''): boolean =>
  Boolean(wanted) && wanted?.toLowerCase().replace('utf8mb3', 'utf8') !== found.replace('utf8mb3', 'utf8');

export const databaseStates: StateModule = {
  doc: 'Databases of MySQL and MariaDB.',
  functions: {
    present: mysqlState(
      'Makes sure that a database exists.',
      'Database {} is not present and needs to be created',
      databaseParams,
      async (mysql, args) => {
        const { name } = args;
        const found = await findDatabase(mysql, name);
        if (!found) {
          return planAction(
            name,
            'Present',
            [
              `Database ${name} is not present and needs to be created`,
              `The database ${name} has been created`,
              `Failed to create database ${name}`,
            ],
            () => writeDatabase(mysql, 'CREATE', args),
          );
        }
        if (!isOther(args.character_set, found.character_set) && !isOther(args.collate, found.collate)) {
          return settled(`Database ${name} is already present`);
        }
        return planAction(
          name,
          'Updated',
          [
            `Database ${name} is set to be updated`,
            `The database ${name} has been updated`,
            `Failed to update database ${name}`,
          ],
          () => writeDatabase(mysql, 'ALTER', args),
        );
      },
    ),
    absent: mysqlState(
      'Makes sure that a database does not exist.',
      'Database {} is set to be removed',
      { name: databaseParams.name },
      async (mysql, { name }) => {
        if (!(await findDatabase(mysql, name)))
          return settled(`Database ${name} is not present, so it cannot be removed`);
        return planAction(
          name,
          'Absent',
          [
            `Database ${name} is present and needs to be removed`,
            `Database ${name} has been removed`,
            `Unable to remove database ${name}`,
          ],
          () => dropDatabase(mysql, name),
        );
      },
    ),
  },
};

const grant = { name: param.text('What the changes are reported under.'), ...grantParams };
const revoke_first = param
  .flag("When granting, first take away the user's other privileges on the same object.")
  .default(false);
const describe = (args: GrantArgs): string => `Grant ${args.grant} on ${args.database} to ${args.user}@${args.host}`;

export const grantStates: StateModule = {
  doc: 'Privileges of the users of MySQL and MariaDB.',
  functions: {
    present: mysqlState(
      'Makes sure that a user has privileges.',
      'MySQL grant {} is set to be created',
      { ...grant, revoke_first, ssl_option },
      async (mysql, args) => {
        if ((await hasGrant(mysql, args)) && (await meetsTls(mysql, args, args.ssl_option)))
          return settled(`${describe(args)} is already present`);
        return planAction(
          args.name,
          'Present',
          [
            `MySQL grant ${args.name} is set to be created`,
            `${describe(args)} has been added`,
            `Failed to execute: "GRANT ${args.grant} ON ${args.database} TO ${args.user}@${args.host}"`,
          ],
          async () => {
            // Granting first shows that the grant is valid, before anything is taken away.
            await addGrant(mysql, args, args.ssl_option);
            if (!args.revoke_first) return;
            await revokeGrant(mysql, { ...args, grant: 'ALL', grant_option: true });
            await addGrant(mysql, args, []);
          },
        );
      },
    ),
    absent: mysqlState(
      'Makes sure that a user has none of these privileges.',
      'MySQL grant {} is set to be revoked',
      grant,
      async (mysql, args) => {
        if ((await revocations(mysql, args)).length === 0)
          return settled(`${describe(args)} is not present, so it cannot be revoked`);
        const which = `${args.grant} on ${args.database} for ${args.user}@${args.host}`;
        return planAction(
          args.name,
          'Absent',
          [
            `MySQL grant ${args.name} is set to be revoked`,
            `Grant ${which} has been revoked`,
            `Unable to revoke grant ${which}`,
          ],
          () => revokeGrant(mysql, args),
        );
      },
    ),
  },
};
