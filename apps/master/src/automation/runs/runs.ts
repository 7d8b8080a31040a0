import type { Call } from '@brine/cache';
import type { AdminApi, Result } from '@brine/protocol/admin';
import { describeFault, nextJid, Refusal, type Secrets } from '@brine/runtime';
import { BrineError, type Dict, dict, isDict, messageOf, str, traverse, type Value } from '@brine/value';
import { ResultReader } from '../../jobs/gather.ts';
import { RunHistory } from '../../jobs/run-history.ts';
import type { Services } from '../../services.ts';
import { prepareRunner } from '../runners/run.ts';
import { prepareWheel } from '../wheel/run.ts';
import { maskRun } from './masking.ts';
import type { Origin, Run } from './origin.ts';

const MAX_OPEN_RUNS = 10_000;
const MAX_DEPTH = 8;

type Client = 'runner' | 'wheel';
type Answer = Result<AdminApi, 'runner.run'>;

interface Ended {
  answer: Answer;
  /** Salt's record of the run. */
  record: Dict;
  /** What the function threw. The answer then has its message. */
  error?: unknown;
}

const argumentsOf = ({ args, kwargs }: Call): Value[] => (kwargs.size > 0 ? [...args, kwargs] : args);

/** Calls runners and wheel functions, each with a jid and Salt's events. */
export class Runs {
  readonly runHistory: RunHistory;
  readonly #services: () => Services;
  readonly #open = new Map<string, AbortController>();

  constructor(parts: ConstructorParameters<typeof RunHistory>[0], services: () => Services) {
    this.runHistory = new RunHistory(parts);
    this.#services = services;
  }

  /** For whoever waits for the answer. Throws what the function does. */
  async call(client: Client, call: Call, origin: Origin): Promise<Answer & { jid: string }> {
    const { jid, ended } = await this.start(client, call, origin);
    const { answer, error } = await ended;
    if (error) throw error;
    return { ...answer, jid };
  }

  /** `ended` never rejects. */
  async start(client: Client, call: Call, origin: Origin): Promise<{ jid: string; ended: Promise<Ended> }> {
    const services: Services = { ...this.#services(), limits: origin.limits };
    const { user, parent } = origin;
    const depth = parent ? parent.depth + 1 : 0;
    if (depth > MAX_DEPTH)
      throw new Refusal('too-deep', `Runners are nested over ${MAX_DEPTH} deep. Does one call itself?`);
    if (this.#open.size >= MAX_OPEN_RUNS) throw new Refusal('queue-full', `${MAX_OPEN_RUNS} runners are open already`);
    const prepared = client === 'runner' ? prepareRunner(call, services, origin.saltenv) : prepareWheel(call, services);
    const secrets = parent?.secrets ?? services.roster.secretsOf([]);
    const fun = `${client}.${call.fun}`;
    const { masked, hidden } = maskRun({ ...call, fun }, prepared, secrets, services.roster);
    const recorded = origin.recorded ?? prepared.acts;
    const jid = recorded ? await this.runHistory.open(masked, user, origin.sameCommit) : nextJid();
    const stop = new AbortController();
    const signal = AbortSignal.any([
      stop.signal,
      ...[origin.signal, parent?.signal].filter((one) => one !== undefined),
    ]);
    const run: Run = {
      jid,
      user,
      signal,
      secrets,
      depth,
      untrustedInput: origin.untrustedInput ?? parent?.untrustedInput ?? false,
    };
    const tag = `salt/${client === 'runner' ? 'run' : 'wheel'}/${jid}`;
    const head = { fun, jid, user, fun_args: argumentsOf(masked) };
    const trueHead = { ...head, fun_args: argumentsOf(call) };

    const finish = async (): Promise<Ended> => {
      const { answer, error } = await this.#attempt(
        () => prepared.run(run),
        recorded || origin.whole === true,
        secrets,
      );
      const { value, retcode, outputter } = answer;
      const tail = { success: retcode === 0, retcode: retcode || undefined };
      const record = dict({ ...head, return: value, ...tail });
      if (recorded) await this.runHistory.close(jid, record, retcode, outputter);
      this.#open.delete(jid);
      const isSecret = hidden && !error;
      if (isSecret && parent) secrets.add(value);
      services.events.fire(`${tag}/ret`, () => ({ ...trueHead, return: value, ...tail }), {
        secrets: () => services.roster.secretsOf(isDict(value) ? Array.from(value.keys(), str) : [], secrets.list()),
        fields: (known) => ({ fun_args: known.maskValue(head.fun_args), return: known.maskValue(value, isSecret) }),
      });
      return { answer, record, error };
    };
    this.#open.set(jid, stop);
    services.events.fire(`${tag}/new`, () => trueHead, { secrets: () => secrets, fields: () => head });
    return { jid, ended: finish() };
  }

  /** For a run that nobody waits for, whose failure only the log can tell of. */
  async launch(client: Client, call: Call, origin: Origin): Promise<{ jid: string; ended: Promise<void> }> {
    const { jid, ended } = await this.start(client, call, { recorded: true, ...origin });
    const report = ({ answer, error }: Ended): void => {
      const why = error ? str(answer.value) : `See 'salt-run jobs.lookup_jid ${jid}'.`;
      if (answer.retcode !== 0)
        this.#services().log.error(`The ${client} ${call.fun} of ${origin.user} failed. ${why}`);
    };
    return { jid, ended: ended.then(report) };
  }

  /** False if this master has no such run. */
  kill(jid: string): boolean {
    this.#open.get(jid)?.abort(new Refusal('killed', 'The run was killed'));
    return this.#open.has(jid);
  }

  async #attempt(work: () => Promise<Answer>, whole: boolean, secrets: Secrets): Promise<Omit<Ended, 'record'>> {
    const { history, log, roster } = this.#services();
    try {
      const answer = await work();
      const reader = new ResultReader(history);
      for (const { path, ...place } of whole ? answer.stored.splice(0) : []) {
        const holder = traverse(answer.value, path.slice(0, -1));
        secrets.add(roster.secretsOf([place.id], await history.secrets(place.jid, place.id)).list());
        if (isDict(holder)) holder.set(path.at(-1) ?? null, await reader.read(place));
      }
      return { answer };
    } catch (error) {
      if (!(error instanceof BrineError)) log.error(secrets.mask(describeFault(error)));
      return { answer: { value: secrets.mask(messageOf(error)), retcode: 1, stored: [] }, error };
    }
  }
}
