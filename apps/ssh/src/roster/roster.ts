import { readdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { MasterConfig } from '@brine/config';
import { createContext, detachedAgent } from '@brine/execution';
import { Roots } from '@brine/files';
import { catalog } from '@brine/modules';
import { isValidMinionId } from '@brine/protocol';
import { decodeSource, renderData } from '@brine/render';
import { type LogSink, nextJid, unlessMissingSync } from '@brine/runtime';
import { compileTarget, type TargetType } from '@brine/targeting';
import { Dict, deepCopy, dict, isDict, repr, str, type Value } from '@brine/value';
import { expandPath, type Host, RosterError, readHost } from './host.ts';

function readFile(path: string): string {
  const bytes = unlessMissingSync(() => readFileSync(path));
  if (!bytes) throw new RosterError(`The roster ${path} does not exist. Write it, or name another with --roster-file.`);
  return decodeSource(bytes, path);
}

/** As an SLS file is rendered. Its imports are found beside it. */
async function render(path: string, { opts }: MasterConfig, log: LogSink, variables?: Dict): Promise<Dict> {
  const context = createContext(catalog, {
    jid: nextJid(),
    opts: deepCopy(opts),
    grains: new Dict(),
    files: new Roots(new Map([['base', [dirname(path)]]])),
    agent: detachedAgent('in a roster'),
    log,
    signal: new AbortController().signal,
  });
  const rendering = renderData(context, { text: readFile(path), path, saltenv: 'base', variables });
  const data = (await rendering.finally(() => context.extensions.close())).data ?? new Dict();
  if (!isDict(data)) throw new RosterError(`The roster ${path} must be a mapping`);
  return data;
}

async function readFolder(folder: string, config: MasterConfig, log: LogSink): Promise<Dict> {
  const entries = unlessMissingSync(() => readdirSync(folder, { withFileTypes: true }));
  if (!entries) throw new RosterError(`The roster's folder ${folder} does not exist. Make it, or set roster_dir.`);
  const domain = str(config.opts.get('roster_domain') ?? '');
  const hosts = new Dict();
  for (const { name } of entries.filter((entry) => !entry.isDirectory() && !/^\.|~$/.test(entry.name))) {
    const keys = await render(join(folder, name), config, log, dict({ mk_roster_host: basename(name) }));
    hosts.set(name, new Dict([['host', domain ? `${name}.${domain}` : name], ...keys]));
  }
  return hosts;
}

async function readEntries(config: MasterConfig, log: LogSink): Promise<Dict> {
  const { roster, roster_file, roster_dir, ssh_config_file } = config.settings;
  const configDir = str(config.opts.get('config_dir') ?? '');
  const file = expandPath(roster_file ?? join(configDir, 'roster'));
  switch (roster) {
    case 'flat':
      return render(file, config, log);
    case 'dir':
      return readFolder(expandPath(roster_dir ?? join(configDir, 'roster.d')), config, log);
    case 'sshconfig':
      return (await import('./sshconfig.ts')).hostsOfSshConfig(expandPath(ssh_config_file ?? '~/.ssh/config'));
    case 'ansible':
      return (await import('./ansible.ts')).hostsOfInventory(file);
  }
}

/** The hosts that `salt-ssh` knows. A host's keys are checked only when it is targeted. */
export class Roster {
  readonly #entries: Map<string, Value>;
  readonly #config: MasterConfig;

  private constructor(entries: Dict, config: MasterConfig) {
    this.#entries = new Map(Array.from(entries, ([id, entry]) => [str(id), entry]));
    this.#config = config;
  }

  static async load(config: MasterConfig, log: LogSink): Promise<Roster> {
    return new Roster(await readEntries(config, log), config);
  }

  /** A target `user@host` needs no roster. */
  static ofLogin(target: Value, config: MasterConfig): Roster | undefined {
    const [, user, host] = /^([\w.-]+)@([\w.:-]+)$/.exec(str(target)) ?? [];
    return host ? new Roster(dict({ [host]: { host, user } }), config) : undefined;
  }

  /** `unknown` are the ids that a list names and the roster lacks. */
  match(expression: Value, type: string): { hosts: Host[]; unknown: string[] } {
    const { nodegroups, ssh_list_nodegroups } = this.#config.settings;
    const listed = type === 'nodegroup' ? ssh_list_nodegroups.get(expression) : undefined;
    if (listed !== undefined) return this.match(listed, 'list');
    const target = compileTarget(expression, type as TargetType, { nodegroups });
    if (target.needs.grains || target.needs.pillar)
      throw new RosterError("salt-ssh knows only the roster's ids, so a target cannot use grains, pillar or addresses");
    const groups = type === 'glob' && this.#config.settings.roster === 'ansible';
    const matches = ([id, entry]: [string, Value]): boolean => {
      const names = groups && isDict(entry) ? [entry.get('groups') ?? []].flat().map(str) : [];
      return [id, ...names].some((name) => target.matches({ id: name }));
    };
    const hosts = [...this.#entries].filter(matches).map(([id, entry]) => {
      if (!isValidMinionId(id)) throw new RosterError(`In the roster, ${repr(id)} cannot be a minion's id`);
      return readHost(id, entry, this.#config);
    });
    return { hosts, unknown: target.listed.filter((id) => !this.#entries.has(id)) };
  }
}
