import { defineFunction, type ExecutionModule, param } from '@brine/sdk';
import { unlessInstalled } from '../shared/commands/installed.ts';
import { addUser, opts, password, pwfile, removeUser, runas, user, verify } from './htpasswd.ts';

export const useradd = defineFunction({
  doc: 'Adds a user to a password file, or changes their password.',
  params: { pwfile, user, password, opts, runas },
  run: (args, context) => addUser(context, args, args.password, args.opts),
});

export const userdel = defineFunction({
  doc: 'Removes a user from a password file.',
  params: { pwfile, user, runas, all_results: param.flag('Return the exit code too.').default(false) },
  async run(args, context) {
    const result = await removeUser(context, args);
    context.job.retcode = result.retcode ?? 1;
    return args.all_results ? result : result.stderr.split('\n');
  },
});

export const webutilFunctions: ExecutionModule = {
  doc: 'Edits the password files of web servers, with htpasswd.',
  unavailable: unlessInstalled('htpasswd'),
  functions: {
    useradd,
    userdel,
    verify: defineFunction({
      doc: "Tells whether a password is the user's.",
      params: { pwfile, user, password, opts: param.ignored('The stored hash names its method.'), runas },
      run: (args, context) => verify(context, args, args.password),
    }),
  },
};
