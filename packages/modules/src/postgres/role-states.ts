import { type Args, param, type StateModule, settled } from '@brine/sdk';
import { planAction, planRemoval } from '../shared/action-plan.ts';
import { optionalText } from '../shared/optional.ts';
import { flag, postgresState } from './params.ts';
import { passwordMatches } from './passwords.ts';
import type { Psql } from './psql.ts';
import {
  dropRole,
  findRole,
  type Role,
  type RoleSettings,
  roleParams,
  rolePassword,
  SWITCH_NAMES,
  SWITCHES,
  writeRole,
} from './roles.ts';
import { literal } from './sql.ts';

const name = param.text('The role.');
const params = {
  name,
  ...roleParams,
  password: rolePassword,
  default_password: optionalText('A password that is set only when the role is made.'),
  refresh_password: flag('Set the password without comparing it, where the hashes cannot be read.'),
};
type RoleArgs = Args<typeof params>;

async function passwordDiffers(
  psql: Psql,
  { name: role, password, encrypted, refresh_password }: RoleArgs,
): Promise<boolean> {
  if (password === undefined) return false;
  if (refresh_password) return true;
  const stored = await psql.run(`SELECT rolpassword FROM pg_authid WHERE rolname = ${literal(role)}`);
  return password === '' ? stored !== '' : !passwordMatches(role, password, stored, encrypted);
}

/** Only what differs is set: naming SUPERUSER at all takes a superuser. */
async function differences(psql: Psql, args: RoleArgs, role: Role): Promise<RoleSettings> {
  const update: RoleSettings = {};
  for (const key of SWITCH_NAMES) {
    if (args[key] !== undefined && args[key] !== role[SWITCHES[key][1]]) update[key] = args[key];
  }
  if (args.connlimit !== undefined && args.connlimit !== role.connections) update.connlimit = args.connlimit;
  if (args.valid_until) {
    const isSame = `coalesce(rolvaliduntil, 'infinity') = ${literal(args.valid_until)}::timestamptz`;
    const answer = await psql.run(`SELECT ${isSame} FROM pg_roles WHERE rolname = ${literal(args.name)}`);
    if (answer !== 't') update.valid_until = args.valid_until;
  }
  const groups = args.groups?.filter((group) => !role.groups.includes(group));
  if (groups?.length) update.groups = groups;
  return update;
}

function roleStates(kind: 'User' | 'Group'): StateModule {
  const noun = kind.toLowerCase();
  const present = postgresState(
    `Makes sure that a ${noun} exists. What is left out is not changed.`,
    `${kind} {} is set to be created`,
    params,
    async (psql, args) => {
      const role = await findRole(psql, args.name);
      const comments = (verb: string): [string, string, string] => [
        `${kind} ${args.name} is set to be ${verb}d`,
        `The ${noun} ${args.name} has been ${verb}d`,
        `Failed to ${verb} ${noun} ${args.name}`,
      ];
      if (!role) {
        const settings = {
          ...args,
          login: args.login ?? kind === 'User',
          rolepassword: args.password ?? args.default_password,
        };
        return planAction(args.name, 'Present', comments('create'), () =>
          writeRole(psql, 'CREATE', args.name, settings),
        );
      }
      const update = await differences(psql, args, role);
      const rekeys = await passwordDiffers(psql, args);
      const change = { ...update, ...(rekeys && { password: true }) };
      if (Object.keys(change).length === 0) return settled(`${kind} ${args.name} is already present`);
      const settings = { ...update, encrypted: args.encrypted, rolepassword: rekeys ? args.password : undefined };
      const plan = planAction(args.name, change, comments('update'), () =>
        writeRole(psql, 'ALTER', args.name, settings),
      );
      return { ...plan, changes: { [args.name]: change } };
    },
  );
  const absent = postgresState(
    `Makes sure that a ${noun} does not exist.`,
    `${kind} {} is set to be removed`,
    { name },
    async (psql, args) => {
      const role = await findRole(psql, args.name);
      return planRemoval(args.name, `${kind} ${args.name}`, role, () => dropRole(psql, args.name));
    },
  );
  return { doc: `PostgreSQL's roles, as ${noun}s.`, functions: { present, absent } };
}

export const userStates = roleStates('User');
export const groupStates = roleStates('Group');
