import { isDeepStrictEqual } from 'node:util';
import {
  ArgumentError,
  change,
  defineState,
  type Plan,
  param,
  type StateFunction,
  type StateModule,
  type Step,
  settled,
  steps,
} from '@brine/sdk';
import { Dict, dict, isDict, type PlainRecord, str, toJs, type Value } from '@brine/value';
import { parseJson } from '@brine/value/json';
import { predicting } from '../shared/commands/prerequisites.ts';
import { apply_to, Broker, type Permissions, policyParams, runas, tagsParam } from './control.ts';

const statesOf = (noun: string, functions: Record<string, StateFunction>): StateModule => ({
  doc: `Keeps RabbitMQ's ${noun}.`,
  functions: predicting((name) => `'${name}' would be changed`, functions),
});

/** Something that is just there or not, reported by its name. */
function planSwitch(
  subject: string,
  name: string,
  [found, wanted]: [boolean, boolean],
  verb: string,
  act: () => Promise<unknown>,
): Plan {
  if (found === wanted) return settled(`${subject} '${name}' is already ${verb}.`);
  const changes = wanted ? { old: '', new: name } : { old: name, new: '' };
  return change(`${subject} '${name}' is set to be ${verb}.`, `${subject} '${name}' is now ${verb}.`, changes, act);
}

function readPermissions(value: Value): [string, Permissions][] {
  const refusal = new ArgumentError('must give each vhost a list of three patterns: configure, write and read');
  return [value].flat().flatMap((entry) => {
    if (!isDict(entry)) throw refusal;
    return Array.from(entry, ([vhost, patterns]): [string, Permissions] => {
      if (!Array.isArray(patterns) || patterns.length !== 3) throw refusal;
      const [configure = '', write = '', read = ''] = patterns.map((pattern) => str(pattern ?? ''));
      return [str(vhost), { configure, write, read }];
    });
  });
}

const step = (what: string, changes: PlainRecord, act: () => Promise<unknown>): Step => ({
  expected: `${what} is set to be changed.`,
  done: `${what} was changed.`,
  changes,
  act,
});

const user = param.text('The user.');

export const userStates = statesOf('users', {
  present: defineState({
    doc: 'Makes sure that a user exists, with these tags and permissions.',
    params: {
      name: user,
      password: param.text('The password.').secret().optional(),
      force: param.flag('Set the password on every run, or clear it if none is given.').default(false),
      tags: tagsParam.optional(),
      perms: param
        .custom('list', 'For each vhost, its patterns to configure, write and read.', readPermissions)
        .default([]),
      runas,
    },
    async plan(args, context) {
      const { name, password, tags } = args;
      const broker = new Broker(context, args);
      const oldTags = (await broker.users()).get(name);
      const due: Step[] = [];
      if (!oldTags) {
        const act = (): Promise<unknown> => broker.setPassword('add_user', name, password);
        due.push({
          expected: `User '${name}' is set to be created.`,
          done: `User '${name}' was created.`,
          changes: { user: { old: '', new: name } },
          act,
        });
      } else if (args.force || (password !== undefined && !(await broker.hasPassword(name, password)))) {
        const report =
          password === undefined ? { old: 'Removed password.', new: '' } : { old: '', new: 'Set password.' };
        due.push(
          step('The password', { password: report }, () => broker.setPassword('change_password', name, password)),
        );
      }
      if (tags && !isDeepStrictEqual(new Set(tags), new Set(oldTags))) {
        due.push(
          step('The list of tags', { tags: { old: oldTags ?? [], new: tags } }, () =>
            broker.ctl('set_user_tags', name, ...tags),
          ),
        );
      }
      const old = oldTags && args.perms.length > 0 ? await broker.permissionsOfUser(name) : undefined;
      const changed = args.perms.filter(([vhost, wanted]) => !isDeepStrictEqual(old?.get(vhost), wanted));
      if (changed.length > 0) {
        const former = changed.flatMap(([vhost]) => old?.get(vhost) ?? []).at(-1);
        const perms = { old: former, new: new Dict(changed.map(([vhost, wanted]) => [vhost, dict(wanted)])) };
        due.push(
          step('The list of permissions', { perms }, async () => {
            for (const [vhost, wanted] of changed) await broker.setPermissions(vhost, name, wanted);
          }),
        );
      }
      return due.length > 0 ? steps(due) : settled(`'${name}' is already in the desired state.`);
    },
  }),
  absent: defineState({
    doc: 'Makes sure that a user does not exist.',
    params: { name: user, runas },
    async plan({ name, ...args }, context) {
      const broker = new Broker(context, args);
      if (!(await broker.users()).has(name)) return settled(`The user '${name}' is not present.`);
      return change(
        `The user '${name}' will be removed.`,
        `The user '${name}' was removed.`,
        { name: { old: name, new: '' } },
        () => broker.ctl('delete_user', name),
      );
    },
  }),
});

const vhostState = (verb: 'present' | 'absent'): StateFunction =>
  defineState({
    doc: `Makes sure that a virtual host is ${verb}.`,
    params: { name: param.text('The virtual host.'), runas },
    async plan({ name, ...args }, context) {
      const broker = new Broker(context, args);
      const wanted = verb === 'present';
      const found = (await broker.vhosts()).includes(name);
      return planSwitch('Virtual Host', name, [found, wanted], verb, () =>
        broker.ctl(wanted ? 'add_vhost' : 'delete_vhost', name),
      );
    },
  });

export const vhostStates = statesOf('virtual hosts', { present: vhostState('present'), absent: vhostState('absent') });

const pluginState = (verb: 'enable' | 'disable'): StateFunction =>
  defineState({
    doc: `Makes sure that a plugin is ${verb}d.`,
    params: { name: param.text('The plugin.'), runas },
    async plan({ name, ...args }, context) {
      const broker = new Broker(context, args);
      const found = (await broker.listPlugins('enabled')).includes(name);
      return planSwitch('Plugin', name, [found, verb === 'enable'], `${verb}d`, () => broker.plugins([verb], name));
    },
  });

export const pluginStates = statesOf('plugins', { enabled: pluginState('enable'), disabled: pluginState('disable') });

const policy = param.text('The policy.');
const vhost = param.text('Its virtual host.').default('/');

export const policyStates = statesOf('policies', {
  present: defineState({
    doc: 'Makes sure that a policy has these settings.',
    params: { name: policy, ...policyParams, vhost, runas, apply_to },
    async plan(args, context) {
      const broker = new Broker(context, args);
      const definition = toJs(parseJson(args.definition));
      const old = (await broker.policies(args.vhost)).get(args.name);
      const wanted = { ...args, apply_to: args.apply_to ?? old?.['apply-to'] };
      const updates = Object.entries({
        Pattern: old?.pattern === args.pattern,
        Definition: old && isDeepStrictEqual(JSON.parse(old.definition), definition),
        Applyto: old?.['apply-to'] === wanted.apply_to,
        Priority: Number(old?.priority) === args.priority,
      }).flatMap(([part, isSame]) => (isSame ? [] : [part]));
      const subject = `Policy ${args.vhost} ${args.name}`;
      if (updates.length === 0) return settled(`${subject} is already present`);
      const verb = old ? 'updated' : 'created';
      const changes = old ? { old, new: updates } : { old: {}, new: args.name };
      return change(`${subject} is set to be ${verb}`, `${subject} was ${verb}`, changes, () =>
        broker.setPolicy(wanted),
      );
    },
  }),
  absent: defineState({
    doc: 'Makes sure that a policy does not exist.',
    params: { name: policy, vhost, runas },
    async plan(args, context) {
      const broker = new Broker(context, args);
      const found = (await broker.policies(args.vhost)).has(args.name);
      return planSwitch('Policy', args.name, [found, false], 'absent', () =>
        broker.deletePolicy(args.vhost, args.name),
      );
    },
  }),
});
