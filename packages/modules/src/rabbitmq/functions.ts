import {
  type Args,
  defineFunction,
  type ExecutionFunction,
  type ExecutionModule,
  type Params,
  param,
} from '@brine/sdk';
import { Dict, type Plain, str, toValue } from '@brine/value';
import { unlessInstalled } from '../shared/commands/installed.ts';
import { apply_to, Broker, policyParams, runas, tagsParam } from './control.ts';

const name = param.text('Its name.');
const vhost = param.text('The virtual host.');
const password = param.text('The password.').secret();
const pattern = (right: string) => param.text(`What the user may ${right}.`).default('.*');
const columns = param.rest('The columns. Default: `name` and `messages`.');

/** `runas` comes last, unless `params` has it earlier. */
function asking<P extends Params>(
  doc: string,
  params: P,
  run: (broker: Broker, args: Args<P>) => Promise<Plain>,
): ExecutionFunction {
  const declared: Params = { ...params, runas };
  return defineFunction({
    doc,
    params: declared,
    run: (args, context) => run(new Broker(context, { runas: args.runas as string | undefined }), args as Args<P>),
  });
}

const dictOf = (map: Map<string, Plain>): Dict => new Dict(Array.from(map, ([key, value]) => [key, toValue(value)]));
const plain = (doc: string, command: string): ExecutionFunction => asking(doc, {}, (broker) => broker.ctl(command));

async function queues(broker: Broker, host: string, asked: string[]): Promise<Dict> {
  const listing = await broker.ctl(['list_queues', '--silent', `--vhost=${host}`], ...asked);
  const rows = listing
    .split('\n')
    .filter(Boolean)
    .map((line) => line.split('\t'));
  return new Dict(rows.map(([queue = '', ...values]) => [queue, values]));
}

export const rabbitmqFunctions: ExecutionModule = {
  doc: "Manages RabbitMQ's users, virtual hosts, policies and plugins.",
  unavailable: unlessInstalled('rabbitmqctl'),
  functions: {
    list_users: asking('Returns the tags of each user.', {}, async (broker) => dictOf(await broker.users())),
    user_exists: asking('Tells whether a user exists.', { name }, async (broker, args) =>
      (await broker.users()).has(args.name),
    ),
    add_user: asking('Adds a user.', { name, password: password.optional() }, async (broker, args) => ({
      Added: await broker.setPassword('add_user', args.name, args.password),
    })),
    delete_user: asking('Deletes a user.', { name }, async (broker, args) => ({
      Deleted: await broker.ctl('delete_user', args.name),
    })),
    change_password: asking("Changes a user's password.", { name, password }, async (broker, args) => ({
      'Password Changed': await broker.setPassword('change_password', args.name, args.password),
    })),
    clear_password: asking("Removes a user's password.", { name }, async (broker, args) => ({
      'Password Cleared': await broker.ctl('clear_password', args.name),
    })),
    check_password: asking("Tells whether a password is the user's.", { name, password }, (broker, args) =>
      broker.hasPassword(args.name, args.password),
    ),
    set_user_tags: asking("Replaces a user's tags.", { name, tags: tagsParam }, async (broker, args) => ({
      'Tag(s) set': await broker.ctl('set_user_tags', args.name, ...args.tags),
    })),
    list_vhosts: asking('Returns the virtual hosts.', {}, (broker) => broker.vhosts()),
    vhost_exists: asking('Tells whether a virtual host exists.', { name }, async (broker, args) =>
      (await broker.vhosts()).includes(args.name),
    ),
    add_vhost: asking('Adds a virtual host.', { vhost }, async (broker, args) => ({
      Added: await broker.ctl('add_vhost', args.vhost),
    })),
    delete_vhost: asking('Deletes a virtual host.', { vhost }, async (broker, args) => ({
      Deleted: await broker.ctl('delete_vhost', args.vhost),
    })),
    set_permissions: asking(
      "Sets a user's permissions in a virtual host.",
      { vhost, user: name, conf: pattern('configure'), write: pattern('write'), read: pattern('read') },
      async (broker, args) => ({
        'Permissions Set': await broker.setPermissions(args.vhost, args.user, { ...args, configure: args.conf }),
      }),
    ),
    list_permissions: asking("Returns each user's permissions in a virtual host.", { vhost }, async (broker, args) =>
      dictOf(await broker.permissionsInVhost(args.vhost)),
    ),
    list_user_permissions: asking(
      "Returns a user's permissions in each virtual host.",
      { name },
      async (broker, args) => dictOf(await broker.permissionsOfUser(args.name)),
    ),
    list_policies: asking(
      'Returns the policies of a virtual host, under its name.',
      { vhost: vhost.default('/') },
      async (broker, args) => {
        const policies = await broker.policies(args.vhost);
        return new Dict(policies.size > 0 ? [[args.vhost, dictOf(policies)]] : []);
      },
    ),
    policy_exists: asking('Tells whether a policy exists.', { vhost, name }, async (broker, args) =>
      (await broker.policies(args.vhost)).has(args.name),
    ),
    set_policy: asking('Sets a policy.', { vhost, name, ...policyParams, runas, apply_to }, async (broker, args) => ({
      Set: await broker.setPolicy(args),
    })),
    delete_policy: asking('Deletes a policy.', { vhost, name }, async (broker, args) => ({
      Deleted: await broker.deletePolicy(args.vhost, args.name),
    })),
    list_available_plugins: asking('Returns all plugins.', {}, (broker) => broker.listPlugins('all')),
    list_enabled_plugins: asking('Returns the enabled plugins.', {}, (broker) => broker.listPlugins('enabled')),
    plugin_is_enabled: asking('Tells whether a plugin is enabled.', { name }, async (broker, args) =>
      (await broker.listPlugins('enabled')).includes(args.name),
    ),
    enable_plugin: asking('Enables a plugin.', { name }, async (broker, args) => ({
      Enabled: await broker.plugins(['enable'], args.name),
    })),
    disable_plugin: asking('Disables a plugin.', { name }, async (broker, args) => ({
      Disabled: await broker.plugins(['disable'], args.name),
    })),
    list_queues: asking('Returns the queues of `/`.', { runas, columns }, (broker, args) =>
      queues(broker, '/', args.columns.map(str)),
    ),
    list_queues_vhost: asking('Returns the queues of a virtual host.', { vhost, runas, columns }, (broker, args) =>
      queues(broker, args.vhost, args.columns.map(str)),
    ),
    status: plain("Returns the node's status, as text.", 'status'),
    cluster_status: plain("Returns the cluster's status, as text.", 'cluster_status'),
    stop_app: plain('Stops RabbitMQ, and leaves its node running.', 'stop_app'),
    start_app: plain('Starts RabbitMQ in its node.', 'start_app'),
    reset: plain("Deletes all of the node's data.", 'reset'),
    force_reset: plain("Deletes all of the node's data, whatever the state of its cluster.", 'force_reset'),
  },
};
