import type { MasterSettings } from '@brine/config';
import { admits, checkNames } from '@brine/execution/mine-access';
import { Refusal } from '@brine/runtime';
import type { MineEntry, MineQuery } from '@brine/sdk';
import { type Minion, readAlong } from '@brine/targeting';
import { Dict, messageOf } from '@brine/value';
import type { Host } from './roster/host.ts';
import type { Roster } from './roster/roster.ts';

/** The mine over the roster. A host's `mine_functions` run when it is first asked about, and once for a command. */
export class RosterMine {
  readonly #settings: MasterSettings;
  readonly #roster: Pick<Roster, 'match'>;
  readonly #collect: (host: Host) => Promise<MineEntry[]>;
  readonly #entries = new Map<string, Promise<MineEntry[]>>();

  constructor(settings: MasterSettings, roster: Pick<Roster, 'match'>, collect: (host: Host) => Promise<MineEntry[]>) {
    this.#settings = settings;
    this.#roster = roster;
    this.#collect = collect;
  }

  /** By name, then by host. It fails if a host does, since a list that lacks one could drop it from a cluster. */
  async get({ target, targetType, names }: MineQuery, reader: Minion): Promise<Dict> {
    checkNames(this.#settings, reader.id, names);
    const mayRead = admits(reader, readAlong(reader.grains ?? new Dict(), undefined), this.#settings.nodegroups);
    const { hosts } = this.#roster.match(target, targetType);
    const published = await Promise.all(
      hosts.map(async (host) => ({ id: host.id, entries: await this.#entriesOf(host) })),
    );
    const found = new Dict();
    for (const name of names) {
      const byHost = new Dict();
      for (const { id, entries } of published) {
        const entry = entries.find((one) => one.name === name);
        if (entry && (!entry.allow || mayRead(entry.allow))) byHost.set(id, entry.value);
      }
      if (byHost.size > 0) found.set(name, byHost);
    }
    return found;
  }

  #entriesOf(host: Host): Promise<MineEntry[]> {
    const entries =
      this.#entries.get(host.id) ??
      this.#collect(host).catch((cause) => {
        throw new Refusal('failed', `The mine of ${host.id} cannot be read: ${messageOf(cause)}`, { cause });
      });
    this.#entries.set(host.id, entries);
    return entries;
  }
}
