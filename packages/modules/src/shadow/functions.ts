import {
  type Context,
  defineFunction,
  ExecutionError,
  type ExecutionFunction,
  type ExecutionModule,
  type Param,
  param,
} from '@brine/sdk';
import { hashPassword } from '@brine/sdk/crypt';
import { compareText } from '@brine/value';
import { day, fileRows, root, type Subject } from '../shared/account-tools.ts';
import {
  type Ageing,
  deletePassword,
  findShadow,
  isLocked,
  isUnset,
  setAgeing,
  setHash,
  setLock,
} from './operations.ts';

const name = param.text('The name of the user.');
const NO_ENTRY = { name: '', passwd: '', lstchg: '', min: '', max: '', warn: '', inact: '', expire: '' };

function ageingSetter(setting: keyof Ageing, doc: string, value: Param<number>): ExecutionFunction {
  return defineFunction({
    doc,
    params: { name, [setting]: value, root },
    run: (args, context) => setAgeing(context, args, args as Ageing),
  });
}

async function lock(context: Context, user: Subject, locked: boolean): Promise<true> {
  const entry = await findShadow(context, user);
  if (!entry) throw new ExecutionError(`User '${user.name}' has no entry in the shadow file`);
  if (!locked && isUnset(entry.passwd)) {
    throw new ExecutionError(`Unlocking '${user.name}' would leave the account without a password. Set one instead.`);
  }
  return isLocked(entry.passwd) === locked || setLock(context, user, locked);
}

const days = param.int('The number of days, or -1 for no limit.');

export const shadowFunctions: ExecutionModule = {
  doc: 'Reads and changes passwords and their ageing.',
  functions: {
    info: defineFunction({
      doc: "Returns a user's entry in the shadow file. Every field is empty if there is none.",
      returnsPrivate: true,
      params: { name, root },
      run: async (args, context) => (await findShadow(context, args)) ?? NO_ENTRY,
    }),
    list_users: defineFunction({
      doc: 'Returns the names in the shadow file, sorted.',
      params: { root },
      run: async (args, context) =>
        (await fileRows(context, 'shadow', args.root)).map(([user = '']) => user).sort(compareText),
    }),
    default_hash: defineFunction({
      doc: 'Returns what the shadow file holds for a user who has no password yet.',
      params: {},
      inline: true,
      run: () => '!',
    }),
    gen_password: defineFunction({
      doc: 'Hashes a password for the shadow file.',
      returnsSecret: true,
      params: {
        password: param.text('The password.'),
        crypt_salt: param.text('The salt. Default: a random one.').optional(),
        algorithm: param.choice(['sha512', 'sha256'], 'The hash function.').default('sha512'),
      },
      run: (args) => hashPassword(args.password, args.algorithm, args.crypt_salt),
    }),
    set_password: defineFunction({
      doc: "Sets a user's password hash.",
      params: {
        name,
        password: param.text('The hash, such as `shadow.gen_password` gives.'),
        use_usermod: param.ignored('The hash always goes to chpasswd, on its standard input.'),
        root,
      },
      run: (args, context) => setHash(context, args, args.password),
    }),
    del_password: defineFunction({
      doc: 'Leaves a user with an empty password.',
      params: { name, root },
      run: (args, context) => deletePassword(context, args),
    }),
    lock_password: defineFunction({
      doc: "Locks a user's password. SSH keys still work.",
      params: { name, root },
      run: (args, context) => lock(context, args, true),
    }),
    unlock_password: defineFunction({
      doc: "Unlocks a user's password.",
      params: { name, root },
      run: (args, context) => lock(context, args, false),
    }),
    set_date: ageingSetter(
      'date',
      'Sets the day on which the password was last changed.',
      day('The day. 0 forces a change.'),
    ),
    set_expire: ageingSetter('expire', 'Sets the day on which the account expires.', day('The day, or -1 for never.')),
    set_mindays: ageingSetter('mindays', 'Sets how soon a password may be changed again.', days),
    set_maxdays: ageingSetter('maxdays', 'Sets how long a password stays valid.', days),
    set_warndays: ageingSetter('warndays', 'Sets how long before its password expires a user is warned.', days),
    set_inactdays: ageingSetter('inactdays', 'Sets how long after its password expires an account is locked.', days),
  },
};
