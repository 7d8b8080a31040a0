import { type Context, PrerequisiteError, param } from '@brine/sdk';
import { str, type Value } from '@brine/value';
import { dumpJson } from '@brine/value/json';
import { requireProgram } from '../shared/commands/prerequisites.ts';
import type { CommandResult } from '../shared/commands/run.ts';
import { outputOf, runTool } from '../shared/commands/tool.ts';
import { isFile } from '../shared/fs/paths.ts';
import { optionalText } from '../shared/optional.ts';

export const runas = optionalText("The account that runs RabbitMQ's commands.");
export const tagsParam = param.custom('text or list', "The user's tags.", (value) =>
  Array.isArray(value) ? value.map(str) : str(value).split(/\s+/).filter(Boolean),
);
export const policyParams = {
  pattern: param.text('The names that it applies to.'),
  definition: param.custom('JSON or mapping', 'What it sets.', (value: Value) =>
    typeof value === 'string' ? value : dumpJson(value),
  ),
  priority: param.int('Its priority.').default(0),
};
export const apply_to = optionalText('`queues`, `exchanges` or `all`.');

export type Permissions = { configure: string; write: string; read: string };
export type Policy = { pattern: string; definition: string; priority: number; 'apply-to': string };

/** The packages' wrapper on the PATH runs this as `rabbitmq`, through a shell that expands `$` in passwords and patterns. */
const PACKAGED_CTL = '/usr/lib/rabbitmq/bin/rabbitmqctl';
const NODE_IS_DOWN = 69;
/** The node is up, but the application is not. */
const APP_IS_STOPPED = /requires the 'rabbit' app to be running/;

/** RabbitMQ's commands, from version 3.8 on. */
export class Broker {
  readonly #context: Context;
  readonly #user: string | undefined;

  constructor(context: Context, args: { runas?: string | undefined }) {
    this.#context = context;
    this.#user = args.runas;
  }

  async #run(program: string, options: string[], values: string[]): Promise<CommandResult> {
    const isWrapped =
      program === 'rabbitmqctl' &&
      (this.#user ?? 'root') === 'root' &&
      process.geteuid?.() === 0 &&
      isFile(PACKAGED_CTL);
    // Erlang warns of any other locale.
    const how = { user: isWrapped ? 'rabbitmq' : this.#user, env: { LC_ALL: 'C.UTF-8' } };
    const result = await runTool(
      this.#context,
      [isWrapped ? PACKAGED_CTL : requireProgram(program), ...options, '--', ...values],
      how,
    );
    const isDown = result.retcode === NODE_IS_DOWN && /unable to perform an operation on node/.test(result.stderr);
    if (isDown || APP_IS_STOPPED.test(result.stderr))
      throw new PrerequisiteError(`RabbitMQ is not running: ${result.stderr.split('\n')[0]}`);
    return result;
  }

  /** `command` is the subcommand with its options, and `values` its arguments. */
  async ctl(command: string | string[], ...values: string[]): Promise<string> {
    const options = [command].flat();
    return outputOf(this.#context, `rabbitmqctl ${options[0]}`, await this.#run('rabbitmqctl', options, values));
  }

  async #rows<Row>(command: string[], ...values: string[]): Promise<Row[]> {
    return JSON.parse((await this.ctl([...command, '--quiet', '--formatter=json'], ...values)) || '[]');
  }

  async users(): Promise<Map<string, string[]>> {
    const rows = await this.#rows<{ user: string; tags: string[] }>(['list_users']);
    return new Map(rows.map(({ user, tags }) => [user, tags]));
  }

  async setPassword(
    command: 'add_user' | 'change_password',
    user: string,
    password: string | undefined,
  ): Promise<string> {
    // A user cannot be added without a password, so it gets one that nobody knows, and then loses it.
    if (password === undefined && command === 'add_user') await this.setPassword(command, user, crypto.randomUUID());
    if (password === undefined) return this.ctl('clear_password', user);
    // Debian's rabbitmqctl hangs if it is to read the password from its input.
    return this.ctl(command, user, password);
  }

  async hasPassword(user: string, password: string): Promise<boolean> {
    const result = await this.#run('rabbitmqctl', ['authenticate_user'], [user, password]);
    if (/failed to authenticate/.test(result.stderr)) return false;
    outputOf(this.#context, 'rabbitmqctl authenticate_user', result);
    return true;
  }

  async vhosts(): Promise<string[]> {
    return (await this.#rows<{ name: string }>(['list_vhosts'])).map(({ name }) => name);
  }

  async permissionsOfUser(user: string): Promise<Map<string, Permissions>> {
    const rows = await this.#rows<Permissions & { vhost: string }>(['list_user_permissions'], user);
    return new Map(rows.map(({ vhost, ...permissions }) => [vhost, permissions]));
  }

  async permissionsInVhost(vhost: string): Promise<Map<string, Permissions>> {
    const rows = await this.#rows<Permissions & { user: string }>(['list_permissions', `--vhost=${vhost}`]);
    return new Map(rows.map(({ user, ...permissions }) => [user, permissions]));
  }

  setPermissions(vhost: string, user: string, { configure, write, read }: Permissions): Promise<string> {
    return this.ctl(['set_permissions', `--vhost=${vhost}`], user, configure, write, read);
  }

  async policies(vhost: string): Promise<Map<string, Policy>> {
    if (!(await this.vhosts()).includes(vhost)) return new Map();
    const rows = await this.#rows<Policy & { name: string; vhost: string }>(['list_policies', `--vhost=${vhost}`]);
    return new Map(
      rows.map(({ name, vhost: _, definition, ...policy }) => [
        name,
        { ...policy, definition: typeof definition === 'string' ? definition : JSON.stringify(definition) },
      ]),
    );
  }

  setPolicy(
    args: Omit<Policy, 'apply-to'> & { vhost: string; name: string; apply_to: string | undefined },
  ): Promise<string> {
    const options = [`--vhost=${args.vhost}`, `--priority=${args.priority}`, `--apply-to=${args.apply_to ?? 'all'}`];
    return this.ctl(['set_policy', ...options], args.name, args.pattern, args.definition);
  }

  deletePolicy(vhost: string, name: string): Promise<string> {
    return this.ctl(['clear_policy', `--vhost=${vhost}`], name);
  }

  async plugins(command: string[], ...names: string[]): Promise<string> {
    return outputOf(
      this.#context,
      `rabbitmq-plugins ${command[0]}`,
      await this.#run('rabbitmq-plugins', command, names),
    );
  }

  async listPlugins(which: 'all' | 'enabled'): Promise<string[]> {
    const listing = await this.plugins([
      'list',
      '--quiet',
      '--minimal',
      ...(which === 'all' ? [] : ['--implicitly-enabled']),
    ]);
    return listing.match(/^\w+$/gm) ?? [];
  }
}
