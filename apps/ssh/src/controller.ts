import { setMaxListeners } from 'node:events';
import type { MasterConfig } from '@brine/config';
import type { Call } from '@brine/protocol';
import { describeFault, type LogSink, nextJid, Slots } from '@brine/runtime';
import type { MineEntry } from '@brine/sdk';
import { Dict, str } from '@brine/value';
import { HostError } from './connection/connection.ts';
import { publicKeyOf } from './connection/key-deploy.ts';
import { Content } from './content.ts';
import { HostJob, type HostJobParts, type HostResult } from './host-job.ts';
import { RosterMine } from './mine.ts';
import { runRaw } from './raw.ts';
import type { Host } from './roster/host.ts';
import type { Roster } from './roster/roster.ts';
import { AgentArchive } from './runtime/agent-archive.ts';
import { NodeStore } from './runtime/node-store.ts';

export interface ControllerParts {
  config: MasterConfig;
  roster: Roster;
  sink: LogSink;
  onLog(line: string): void;
  deploysKey?: boolean | undefined;
}

/** Functions for the agent, or a line for the shell. */
export type Work = Call[] | string;

const MINE_UPDATE: Call = { fun: 'mine.update', args: [], kwargs: new Dict() };

/** What one command's hosts share: the content, the runtime and the mine. */
export class Controller {
  readonly jid = nextJid();
  readonly #parts: ControllerParts;
  readonly #stop = new AbortController();
  readonly #agent: AgentArchive;
  readonly #nodes: NodeStore;
  readonly #mine: RosterMine;
  readonly #slots: Slots;
  /** Apart from the others, which may all be taken by hosts that wait for the mine. */
  readonly #mineSlots: Slots;
  #content: Promise<Content> | undefined;

  constructor(parts: ControllerParts) {
    const { settings } = parts.config;
    this.#parts = parts;
    this.#agent = new AgentArchive(settings.cachedir);
    this.#nodes = new NodeStore(settings);
    this.#mine = new RosterMine(settings, parts.roster, (host) => this.#mineSlots.use(() => this.#collectMine(host)));
    this.#slots = new Slots(settings.ssh_max_procs);
    this.#mineSlots = new Slots(settings.ssh_max_procs);
    setMaxListeners(0, this.#stop.signal);
  }

  /** Ends every connection, and starts no other. */
  interrupt(): void {
    this.#stop.abort(new HostError('Not started, as salt-ssh was interrupted'));
  }

  /** Never rejects: whatever goes wrong becomes the result. The first step is told when the host has its turn. */
  run(host: Host, work: Work, onStep: (step: string) => void = () => {}): Promise<HostResult> {
    const { config, deploysKey } = this.#parts;
    const { signal } = this.#stop;
    return this.#slots.use(async () => {
      try {
        signal.throwIfAborted();
        onStep('connecting');
        const deployedKey = deploysKey ? publicKeyOf(host.key) : undefined;
        if (typeof work === 'string')
          return await runRaw(host, work, { settings: config.settings, signal, deployedKey });
        const parts = await this.#jobParts();
        return await new HostJob(host, work, { ...parts, supplies: { ...parts.supplies, deployedKey }, onStep }).run();
      } catch (error) {
        return { value: describeFault(error), retcode: error instanceof HostError ? error.retcode : 1 };
      }
    });
  }

  async #jobParts(): Promise<HostJobParts> {
    const { config, sink, onLog } = this.#parts;
    const { ssh_wipe, ssh_run_pre_flight } = config.settings;
    this.#content ??= Content.open(config, sink);
    const content = await this.#content;
    this.#stop.signal.throwIfAborted();
    return {
      config,
      sink,
      onLog,
      content,
      jid: this.jid,
      signal: this.#stop.signal,
      wipe: ssh_wipe,
      supplies: { agent: this.#agent, nodes: this.#nodes, deployedKey: undefined, alwaysPreFlight: ssh_run_pre_flight },
      readMine: (query, reader) => this.#mine.get(query, reader),
    };
  }

  async #collectMine(host: Host): Promise<MineEntry[]> {
    const parts = await this.#jobParts();
    let entries: MineEntry[] = [];
    // A folder of its own to wipe, since the host's job may be running from the usual one.
    const thinDir = parts.wipe ? `${host.thinDir ?? '/var/tmp/.brine'}-${crypto.randomUUID()}` : host.thinDir;
    const { value, retcode } = await new HostJob(
      { ...host, thinDir, preFlight: parts.wipe ? undefined : host.preFlight },
      [MINE_UPDATE],
      {
        ...parts,
        supplies: { ...parts.supplies, alwaysPreFlight: false },
        // A pillar that reads the mine would wait for itself.
        readMine: async () => new Dict(),
        onMine(put) {
          entries = put;
        },
      },
    ).run();
    if (retcode !== 0) throw new HostError(str(value));
    return entries;
  }
}
