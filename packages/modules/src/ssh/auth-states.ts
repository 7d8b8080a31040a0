import {
  type Args,
  blocked,
  type Context,
  defineState,
  type Plan,
  param,
  pending,
  type StateModule,
  settled,
} from '@brine/sdk';
import { Dict } from '@brine/value';
import { setting } from '../shared/account-tools.ts';
import {
  type AuthorizedKey,
  authorizedKeysFile,
  changeKeys,
  config,
  keyFrom,
  keysFromSource,
  readAuthorizedKeys,
  statusOfKeys,
} from './authorized.ts';
import { missingHome } from './key-file.ts';
import { fingerprint_hash_type } from './keys.ts';

const name = param.text('The key: bare, with its comment, or as a whole line. With `source`, only a label.');
const settings = {
  user: param.text('Whose key it is.'),
  enc: setting("The key's type. Default: what the key itself says."),
  comment: param.text('The comment after the key.').default('').unlessEmpty(),
  source: setting('A file of keys to use instead of `name`, such as `salt://keys/ann.pub`.'),
  options: param
    .texts('Options for sshd, such as `no-pty`. A key that has its own keeps those.')
    .default([])
    .unlessEmpty(),
  config,
  fingerprint_hash_type,
};

type Settings = Args<typeof settings>;

const keysOf = async (context: Context, text: string, args: Settings): Promise<AuthorizedKey[]> =>
  args.source ? keysFromSource(context, args.source, args.options) : [keyFrom(text, args)];

/** With `exclusive`, every other key goes. `label` stands for all keys in the result; without one, each is named. */
async function planKeys(
  context: Context,
  args: Settings,
  keys: AuthorizedKey[],
  how: { label?: string; exclusive?: boolean },
): Promise<Plan> {
  const { user } = args;
  const nameOf = (key: string): string => how.label ?? key;
  const say = (about: string[], sentence: (key: string) => string): string[] => [...new Set(about.map(sentence))];
  const file = await authorizedKeysFile(context, user, args.config);
  const present = await readAuthorizedKeys(file);
  const statuses = statusOfKeys(present, keys);
  const due = keys.filter(({ key }) => statuses.get(key) !== 'exists');
  const dueKeys = due.map(({ key }) => key);
  const surplus = how.exclusive ? present.map(({ key }) => key).filter((key) => !statuses.has(key)) : [];
  const verb = (key: string): string => (statuses.get(key) === 'add' ? 'added' : 'updated');

  const expected = [
    ...say(surplus, (key) => `${key} Key set for removal`),
    ...say(dueKeys, (key) => `Key ${key} for user ${user} is set to be ${verb(key)}`),
  ].join('\n');
  if (!expected) {
    return settled(
      say(
        [...statuses.keys()],
        (key) => `The authorized host key ${nameOf(key)} is already present for user ${user}`,
      ).join('\n'),
    );
  }
  if (!file) return blocked(`User '${user}' does not exist`, expected);
  const obstacle = missingHome(file);
  if (obstacle) return blocked(obstacle, expected);
  return pending(expected, {}, async () => {
    await changeKeys(context, file, due, surplus);
    const changes = new Dict(surplus.map((key) => [key, 'Key removed']));
    for (const key of dueKeys) changes.set(nameOf(key), verb(key) === 'added' ? 'New' : 'Updated');
    const written = say(dueKeys, (key) => `The authorized host key ${nameOf(key)} for user ${user} was ${verb(key)}`);
    return { comment: [...say(surplus, (key) => `Key ${key} was removed`), ...written].join('\n'), changes };
  });
}

export const sshAuthStates: StateModule = {
  doc: "Keeps the keys in a user's authorized_keys file.",
  functions: {
    present: defineState({
      doc: 'Makes sure that a key may log in as a user.',
      params: { name, ...settings },
      plan: async (args, context) =>
        planKeys(context, args, await keysOf(context, args.name, args), args.source ? { label: args.name } : {}),
    }),
    manage: defineState({
      doc: 'Makes sure that these keys, and no others, may log in as a user.',
      params: {
        name: param.text('A label.'),
        ssh_keys: param.texts('The keys, each as `name` of `ssh_auth.present`.'),
        ...settings,
      },
      async plan(args, context) {
        const keys = args.source ? await keysOf(context, '', args) : args.ssh_keys.map((text) => keyFrom(text, args));
        return planKeys(context, args, keys, { exclusive: true });
      },
    }),
    absent: defineState({
      doc: 'Makes sure that a key may not log in as a user.',
      params: { name, ...settings },
      async plan(args, context) {
        const keys = (await keysOf(context, args.name, args)).map(({ key }) => key);
        const label = args.source ? args.name : keys.join();
        const file = await authorizedKeysFile(context, args.user, args.config);
        if (!file || !(await readAuthorizedKeys(file)).some(({ key }) => keys.includes(key)))
          return settled('Key not present');
        return pending(`Key ${label} for user ${args.user} is set for removal`, {}, async () => {
          await changeKeys(context, file, [], keys);
          return { comment: 'Key removed', changes: new Dict([[label, 'Removed']]) };
        });
      },
    }),
  },
};
