import { existsSync } from 'node:fs';
import { Turns } from '@brine/runtime';
import type { AutomationEntries, AutomationRequest, AutomationSection, CompiledPillar } from '@brine/sdk';
import { Dict, isDict, messageOf, str } from '@brine/value';
import type { AutomationAccess, Minion } from '../minion.ts';
import type { Upstream } from '../upstream.ts';
import type { EntryStore } from './entry-store.ts';
import { savedFile } from './saved-file.ts';
import type { SectionRunner } from './section-runner.ts';

const SECTIONS = ['schedule', 'beacons'] as const;

interface Needs {
  minion: Pick<Minion, 'config' | 'log' | 'secrets' | 'currentPillar' | 'on'>;
  upstream(): Upstream;
  /** Each starts a section. The jobs that it runs may edit the entries too, and are given `automation` for that. */
  start: Record<AutomationSection, (automation: AutomationAccess) => Promise<SectionRunner>>;
}

interface OpenSection {
  store: EntryStore;
  runner: SectionRunner;
}

/** A daemon's schedule and beacons. A section that has never had an entry loads no code and sets no timer. */
export class Automation implements AutomationAccess {
  readonly #needs: Needs;
  readonly #open = new Map<AutomationSection, OpenSection>();
  readonly #turns = new Turns();
  readonly #stateRuns = new Set<number>();
  #pillar: CompiledPillar = { data: new Dict(), secrets: [] };

  constructor(needs: Needs) {
    this.#needs = needs;
    const { config } = needs.minion;
    for (const section of SECTIONS) {
      if (config.settings[section].size > 0 || existsSync(savedFile(config, section))) this.#follow(section);
    }
    needs.minion.on('pillar', (pillar) => {
      this.#pillar = pillar;
      for (const section of SECTIONS) if (this.#open.has(section) || pillar.data.has(section)) this.#follow(section);
    });
  }

  async ask(request: AutomationRequest): Promise<AutomationEntries> {
    const { minion, upstream } = this.#needs;
    // Without the pillar, its entries would seem not to exist.
    await minion.currentPillar(upstream());
    return this.#answer(request);
  }

  async onStateRun(pid: number, running: boolean): Promise<void> {
    if (running) this.#stateRuns.add(pid);
    else this.#stateRuns.delete(pid);
    await this.#open.get('beacons')?.runner.onStateRun?.(pid, running);
  }

  #follow(section: AutomationSection): void {
    const { log } = this.#needs.minion;
    const declared = this.#pillar.data.get(section) ?? null;
    if (declared !== null && !isDict(declared)) log.error(`The pillar's ${section} will not run: it must be a mapping`);
    this.#answer({ section }).catch((error) => log.error(`The ${section} will not run: ${messageOf(error)}`));
  }

  #answer(request: AutomationRequest): Promise<AutomationEntries> {
    return this.#turns.take(request.section, async () => {
      const { store, runner } = this.#open.get(request.section) ?? (await this.#begin(request.section));
      await store.edit(request);
      const sources = store.entries(this.#pillar.data);
      const entries = new Dict([...sources.pillar, ...sources.own]);
      await runner.update(entries, this.#pillar);
      if (request.run !== undefined) runner.run?.(request.run);
      return {
        ...sources,
        status: new Dict(Array.from(entries.keys(), (name) => [name, runner.status?.(str(name)) ?? null])),
      };
    });
  }

  async #begin(section: AutomationSection): Promise<OpenSection> {
    const { minion } = this.#needs;
    const store = new (await import('./entry-store.ts')).EntryStore(minion, section);
    // The other entries still run, and nothing is saved over the file until it can be read.
    await store.read().catch((error) => minion.log.error(messageOf(error)));
    const opened = { store, runner: await this.#needs.start[section](this) };
    this.#open.set(section, opened);
    for (const pid of this.#stateRuns) await opened.runner.onStateRun?.(pid, true);
    return opened;
  }
}
