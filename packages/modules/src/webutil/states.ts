import { change, defineState, param, type StateModule, settled } from '@brine/sdk';
import { predicting } from '../shared/commands/prerequisites.ts';
import { outputOf } from '../shared/commands/tool.ts';
import * as htpasswd from './htpasswd.ts';

const { user, pwfile, runas } = htpasswd;

export const webutilStates: StateModule = {
  doc: 'Keeps users in the password files of web servers.',
  functions: predicting((name) => `User '${name}' is set to be changed`, {
    user_exists: defineState({
      doc: 'Makes sure that a password file has a user.',
      params: {
        name: user,
        password: htpasswd.password,
        htpasswd_file: pwfile,
        options: htpasswd.opts,
        force: param.flag('Write the password on every run.').default(false),
        runas,
        update: param.flag('Change the password if it differs.').default(false),
      },
      async plan({ name, password, options, ...args }, context) {
        const entry = { user: name, pwfile: args.htpasswd_file, runas: args.runas };
        const isRight =
          !args.force && (await (args.update ? htpasswd.verify(context, entry, password) : htpasswd.hasUser(entry)));
        if (isRight) return settled('User already known');
        return change(
          `User '${name}' is set to be added to htpasswd file`,
          `Set the password of user ${name}`,
          { [name]: true },
          async () => outputOf(context, 'htpasswd', await htpasswd.addUser(context, entry, password, options)),
        );
      },
    }),
    user_absent: defineState({
      doc: 'Makes sure that a password file lacks a user.',
      params: { name: user, htpasswd_file: pwfile, runas },
      async plan({ name, ...args }, context) {
        const entry = { user: name, pwfile: args.htpasswd_file, runas: args.runas };
        if (!(await htpasswd.hasUser(entry))) return settled('User already not in file');
        return change(
          `User '${name}' is set to be removed from htpasswd file`,
          `Removed user ${name}`,
          { [name]: true },
          async () => outputOf(context, 'htpasswd', await htpasswd.removeUser(context, entry)),
        );
      },
    }),
  }),
};
