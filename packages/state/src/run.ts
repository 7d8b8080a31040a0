import { Pacer, Slots } from '@brine/runtime';
import type { Context } from '@brine/sdk';
import { BrineError, Dict, dict, repr, str, truthy } from '@brine/value';
import { beaconStep, type Call, callState } from './call.ts';
import { type Chunk, isParallel, labelOf } from './chunks.ts';
import { remembered } from './collections.ts';
import type { Compiled } from './compile.ts';
import { continuesSeries, FolderSyncs } from './folder-syncs.ts';
import type { Group, Step } from './graph.ts';
import { listenersOf } from './listen.ts';
import { identityOf, type RunObserver } from './observer.ts';
import { orderSteps } from './order.ts';
import { judge, type Tally, tally, type Verdict } from './requisites.ts';
import { type Ending, ending, now, showEnding } from './result.ts';

export interface RunOptions {
  /** Renders the run's pillar again, for `reload_pillar`. */
  freshPillar(): Promise<Dict>;
  /** Run only this ID and what it needs. */
  onlyId?: string | undefined;
  mock?: boolean | undefined;
  /** Asked before each state, with its ID. It may wait, and false ends the run there. */
  mayStart?(id: string): Promise<boolean>;
  observer?: RunObserver | undefined;
}

export interface RunResult {
  /** Each state's result under its tag, in the order of starting. */
  results: Dict;
  /** No state failed, apart from those that a handler with `onfail_stop: False` made good. */
  succeeded: boolean;
}

class Run {
  readonly #results = new Dict();
  readonly #endings = new Map<Step, Ending>();
  /** The steps that have `parallel`. */
  readonly #background = new Map<Step, Promise<unknown>>();
  /** The starts of those among them that still wait for others. */
  readonly #deferred: Promise<unknown>[] = [];
  readonly #parallelSlots: Slots;
  readonly #tallies = new Map<Group, Tally>();
  readonly #folderSyncs = new FolderSyncs();
  readonly #pacer = new Pacer();
  readonly #graph: Compiled;
  readonly #options: RunOptions;
  readonly #test: boolean;
  #context: Context;
  #halted = false;
  #anyPending = false;
  #nextNumber = 0;

  constructor(context: Context, graph: Compiled, options: RunOptions) {
    this.#context = context;
    this.#graph = graph;
    this.#options = options;
    const limit = context.options.state_max_parallel;
    this.#parallelSlots = new Slots(limit > 0 ? limit : Number.POSITIVE_INFINITY);
    this.#test = context.options.test;
  }

  async all(): Promise<RunResult> {
    const { onlyId } = this.#options;
    const { steps, ordered } = this.#graph;
    const chosen = onlyId === undefined ? ordered : orderSteps(steps.filter(({ chunk }) => chunk.id === onlyId));
    await this.#options.observer?.planned?.(chosen.flatMap((step) => (step.predicts ? [] : identityOf(step.chunk))));
    for (const [at, step] of chosen.entries()) {
      // Many states never wait, and a request to stop must still be heard.
      await this.#pacer.turn();
      if (this.#halted) break;
      if (this.#endings.has(step)) continue;
      if ((await this.#options.mayStart?.(step.chunk.id)) === false) break;
      if (isParallel(step.chunk) && !step.predicts) await this.#startInBackground(step);
      else {
        for (const start of this.#deferred.splice(0)) await start;
        await this.#awaitNeeds(step);
        if (!this.#halted) this.#endings.set(step, await this.#take(step, chosen[at + 1]));
      }
    }
    // For a series that was cut short.
    await this.#folderSyncs.flush();
    await Promise.all(this.#background.values());
    const listened = onlyId !== undefined || (await this.#listen());
    const watched = await this.#declareBeacons();
    return { results: this.#results, succeeded: listened && watched && this.#succeeded() };
  }

  /** One that waits for another parallel state holds up no later parallel state, but does hold up any other. */
  async #startInBackground(step: Step): Promise<void> {
    const waits = step.needs.some(({ group }) => !this.#tallies.has(group) && group.some((s) => !this.#endings.has(s)));
    const start = this.#awaitNeeds(step).then(() => this.#parallelSlots.take());
    const running = start.then(async () => {
      try {
        if (!this.#halted) this.#endings.set(step, await this.#take(step));
      } finally {
        this.#parallelSlots.give();
      }
    });
    // A failure of the engine itself is thrown where the step is waited for.
    running.catch(() => {});
    this.#background.set(step, running);
    if (waits) this.#deferred.push(start);
    else await start;
  }

  async #awaitNeeds({ needs }: Step): Promise<void> {
    for (const { group } of needs) {
      if (this.#tallies.has(group)) continue;
      for (const step of group) if (this.#background.has(step)) await this.#background.get(step);
      if (this.#halted) return;
      remembered(this.#tallies, group, () => tally(group, (step) => this.#endings.get(step) as Ending));
    }
  }

  async #call(step: Step, details: Partial<Call>, next?: Step): Promise<Ending> {
    const { chunk, needs, predicts } = step;
    const dry = this.#test || predicts;
    const mock = this.#options.mock ?? false;
    const usual = { chunk, needs, dry, mock, afterPending: this.#anyPending, triggers: undefined, reactOnly: false };
    const folderSyncs = isParallel(chunk) ? undefined : this.#folderSyncs;
    const ended = await callState(this.#context, { folderSyncs, ...usual, ...details });
    return folderSyncs?.after(ended, !this.#context.options.state_events && continuesSeries(step, next)) ?? ended;
  }

  async #take(step: Step, next?: Step): Promise<Ending> {
    const verdict: Verdict = step.fault
      ? { skip: ending(false, step.fault, 'requisites') }
      : judge(step.needs, (group) => this.#tallies.get(group) as Tally);
    const act = async (): Promise<Ending> => verdict.skip ?? this.#call(step, { triggers: verdict.triggers }, next);
    // A target that its own requisites stop has ended. Salt numbers it here, before the state with the `prereq`.
    const { subject } = step;
    const isOpen = subject && !this.#endings.has(subject);
    if (isOpen && verdict.skip?.result === false && step.needs.every((need, at) => need === subject.needs[at])) {
      this.#endings.set(subject, await this.#record(step.chunk, act));
    }
    if (step.predicts) return act();
    return this.#record(step.chunk, async () => {
      const ended = await act();
      if (!verdict.skip) return this.#reload(step.chunk, ended);
      if (ended.result !== false || step.fault) return ended;
      return this.#ifAlreadyRight(step) ?? this.#withFailedPredictions(step, ended);
    });
  }

  /** The target of a failed `prereq` does not fail with it if it had nothing to change, and nothing else stops it. */
  #ifAlreadyRight({ prediction, needs }: Step): Ending | undefined {
    const predicted = prediction && this.#endings.get(prediction);
    if (predicted?.result !== true || predicted.changes.size > 0) return undefined;
    const own = needs.filter(({ requisite }) => requisite !== 'prerequired');
    return judge(own, (group) => this.#tallies.get(group) as Tally).skip?.result === false ? undefined : predicted;
  }

  /** A prediction has no result of its own, so the states that it stopped say why it failed. */
  #withFailedPredictions({ needs }: Step, ended: Ending): Ending {
    const failed = needs.flatMap(({ requisite, group }) =>
      requisite === 'prereq' ? (this.#tallies.get(group)?.failed ?? []) : [],
    );
    const causes = failed.map((step) => `${labelOf(step.chunk)} would fail: ${this.#endings.get(step)?.comment}`);
    return { ...ended, comment: [ended.comment, ...causes].join('\n') };
  }

  async #reload({ low }: Chunk, ended: Ending): Promise<Ending> {
    if (this.#test) return ended;
    try {
      if (truthy(low.get('reload_grains'))) {
        this.#context = this.#context.derive({ grains: await this.#context.agent.refreshGrains(false) });
      }
      if (truthy(low.get('reload_pillar'))) {
        this.#context = this.#context.derive({ pillar: await this.#options.freshPillar() });
      }
      return ended;
    } catch (error) {
      if (!(error instanceof BrineError)) throw error;
      return { ...ended, result: false, comment: `${ended.comment}\nThe reload after it failed: ${error.message}` };
    }
  }

  /** Times, logs and files one state. */
  async #record(chunk: Chunk, act: () => Promise<Ending>): Promise<Ending> {
    const { agent, log, secrets, options, signal } = this.#context;
    const { observer } = this.#options;
    const identity = identityOf(chunk);
    let number = this.#nextNumber++;
    this.#results.set(identity.tag, null);
    await observer?.started?.(identity, number);
    await agent.reportProgress(secrets.mask(`${chunk.module}.${chunk.fun} ${chunk.id}`));
    log.info(`Running state [${chunk.name.trim()}]`);
    const start = now();
    const ended = await act();
    // Salt counts the call and the reaction as two, and shows the second number.
    if (ended.reactedAfterCall && !isParallel(chunk) && this.#nextNumber === number + 1) number = this.#nextNumber++;
    const shown = showEnding(chunk, ended, { number, start, duration: now() - start }, secrets);
    this.#results.set(identity.tag, shown);
    await observer?.finished?.(identity, shown);

    log[ended.result === false && ended.skippedBy !== 'requisites' ? 'error' : 'info'](str(shown.get('comment') ?? ''));
    log.info(`Completed state [${chunk.name.trim()}] (duration_in_ms=${repr(shown.get('duration') ?? 0)})`);
    this.#anyPending ||= ended.result === null;
    const failsHard = !this.#test && truthy(chunk.low.get('failhard') ?? options.failhard);
    if (ended.result === false && (failsHard || signal.aborted)) this.#halted = true;
    await this.#announce(chunk, shown, number);
    return ended;
  }

  async #announce({ low, name }: Chunk, shown: Dict, number: number): Promise<void> {
    const { agent, id, job, log, options } = this.#context;
    const asked = low.get('fire_event');
    if (!truthy(asked) && !options.state_events) return;
    const data = dict({ ret: shown });
    const tag = truthy(asked)
      ? `salt/state_result/${job.jid}/${id}/${typeof asked === 'string' ? asked : name}`
      : `salt/job/${job.jid}/prog/${id}/${number}`;
    try {
      await agent.fireEvent(tag, truthy(asked) ? data : data.set('len', this.#graph.steps.length));
    } catch (error) {
      if (!(error instanceof BrineError)) throw error;
      log.warning(`The event ${tag} was not sent: ${error.message}`);
    }
  }

  /** What has changed is reacted to even after `failhard`, as the next run would see no change. False if one fails. */
  async #listen(): Promise<boolean> {
    if (this.#halted && this.#context.signal.aborted) return false;
    this.#halted = false;
    let succeeded = true;
    const changed = (step: Step): boolean => Boolean(this.#endings.get(step)?.changes.size);
    for (const { shownAs, step, failure } of listenersOf(this.#graph, changed)) {
      if (this.#halted) break;
      const ended = await this.#record(shownAs, async () => failure ?? this.#call(step, { reactOnly: true }));
      succeeded &&= ended.result !== false;
    }
    return succeeded;
  }

  /** Last, so that they do not report what the run itself did. False if one fails. */
  async #declareBeacons(): Promise<boolean> {
    let succeeded = true;
    for (const { chunk, predicts } of this.#endings.keys()) {
      if (this.#options.mock || this.#context.signal.aborted) break;
      const declare = predicts ? undefined : await beaconStep(this.#context, chunk);
      const ended = declare && (await this.#record({ ...chunk, id: `beacon_${chunk.id}`, fun: 'mod_beacon' }, declare));
      succeeded &&= ended?.result !== false;
    }
    return succeeded;
  }

  #succeeded(): boolean {
    const madeGood = new Set<Step>();
    for (const [{ chunk, needs }, { result }] of this.#endings) {
      if (chunk.low.get('onfail_stop') !== false || result !== true) continue;
      for (const { requisite, group } of needs) if (requisite === 'onfail') for (const s of group) madeGood.add(s);
    }
    return [...this.#endings].every(([step, { result }]) => result !== false || step.predicts || madeGood.has(step));
  }
}

/** Runs the steps. The option `test` of the context makes it a dry run. */
export function runGraph(context: Context, graph: Compiled, options: RunOptions): Promise<RunResult> {
  return new Run(context, graph, options).all();
}
