import {
  type Args,
  type Context,
  type Param,
  type Params,
  type Plan,
  param,
  type StateFunction,
  unlessBlocked,
} from '@brine/sdk';
import { optionalText } from '../shared/optional.ts';
import { Psql } from './psql.ts';

export const flag = (doc: string): Param<boolean | undefined> => param.flag(doc).optional();

/** As execution functions name them. */
export const connection = {
  user: optionalText('The role to connect as. Default: the option `postgres.user`, else the account.'),
  host: optionalText("The server, or its socket's folder. Default: the option `postgres.host`."),
  port: optionalText('Its port. Default: the option `postgres.port`.'),
  maintenance_db: optionalText(
    'The database to connect to. Default: the option `postgres.maintenance_db`, else `postgres`.',
  ),
  password: optionalText('The password to connect with. Default: the option `postgres.pass`.'),
  runas: optionalText('The account that runs psql. Default: `postgres`, for a local socket.'),
};

/** As states, and the schema functions, name them. */
export const stateConnection = {
  user: connection.runas,
  maintenance_db: connection.maintenance_db,
  db_password: connection.password,
  db_host: connection.host,
  db_port: connection.port,
  db_user: connection.user,
};

export function connectState(context: Context, args: Args<typeof stateConnection>): Psql {
  const { user: runas, maintenance_db, db_password: password, db_host: host, db_port: port, db_user: user } = args;
  return new Psql(context, { runas, maintenance_db, password, host, port, user });
}

/** `expected` is what a dry run says, with `{}` for the name, while the server cannot be asked. */
export function postgresState<P extends Params & { name: Param<string> }>(
  doc: string,
  expected: string,
  params: P,
  plan: (psql: Psql, args: Args<P>) => Promise<Plan>,
): StateFunction {
  return {
    doc,
    params: { ...params, ...stateConnection },
    plan: (args, context) =>
      unlessBlocked(
        expected.replace('{}', () => String(args.name)),
        () => plan(connectState(context, args as Args<typeof stateConnection>), args as Args<P>),
      ),
  };
}
