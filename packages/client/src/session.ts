import { EventEmitter, on } from 'node:events';
import { askRunner, connectToMaster, isAtRest, JobWatch, type MasterClient } from '@brine/command/master';
import type { MasterConfig } from '@brine/config';
import type { Call } from '@brine/protocol';
import type { Credentials, StatusReport, Submission } from '@brine/protocol/admin';
import { ClosedError } from '@brine/runtime';
import type { Dict, Value } from '@brine/value';

export interface Outcome extends Pick<StatusReport, 'id' | 'state' | 'detail' | 'retcode' | 'outputter'> {
  /** Only from a minion that has returned. */
  value?: Value | undefined;
}

export interface Job {
  jid: string;
  targets: string[];
  /** The ids in a list target that have no accepted key. */
  unknown: string[];
  /** The first batch has the targets that had ended when the master first told of them all. It may be empty. */
  outcomes(): AsyncGenerator<Outcome[]>;
}

export interface MasterEvent {
  tag: string;
  data: Dict;
}

async function* outcomesOf(watch: JobWatch, isNew: boolean): AsyncGenerator<Outcome[]> {
  const unheard = new Set(isNew ? [] : watch.targets);
  const ended: Outcome[] = [];
  for await (const updates of watch.news()) {
    for (const { report, value } of updates) {
      unheard.delete(report.id);
      if (isAtRest(report)) ended.push({ ...report, value });
    }
    if (unheard.size === 0) yield ended.splice(0);
  }
}

/** What a script can ask of a master, as the user that it runs as or logs in as. It keeps no connection open. */
export class Session {
  readonly #config: MasterConfig;
  readonly #credentials: Credentials | undefined;

  constructor(config: MasterConfig, credentials?: Credentials) {
    this.#config = config;
    this.#credentials = credentials;
  }

  /** Unless `submission.watch` is false, the caller goes on to read the outcomes. */
  async submit(submission: Submission): Promise<Job> {
    const watch = new JobWatch(this.#config, this.#credentials);
    try {
      const job = await watch.submit({ ...submission, sudoUser: process.env.SUDO_USER });
      if (!submission.watch) watch.close();
      return { ...job, outcomes: () => outcomesOf(watch, true) };
    } catch (error) {
      watch.close();
      throw error;
    }
  }

  async *follow(jid: string): AsyncGenerator<Outcome[]> {
    const watch = new JobWatch(this.#config, this.#credentials);
    try {
      await watch.attach(jid);
      yield* outcomesOf(watch, false);
    } finally {
      watch.close();
    }
  }

  runner(call: Call): ReturnType<typeof askRunner> {
    return this.#use(({ master }) => askRunner(master, call));
  }

  async startRunner(call: Call): Promise<string> {
    return (await this.#use(({ master }) => master.ask('runner.start', { call }))).jid;
  }

  wheel(call: Call): Promise<{ jid: string; value: Value }> {
    return this.#use(({ master }) => master.ask('wheel.run', { call }));
  }

  /** Resolves once no later event can be missed. The stream throws if the master goes away, and ends with `signal`. */
  async events(
    pattern: string,
    onSkipped: (count: number) => void,
    signal?: AbortSignal,
  ): Promise<AsyncGenerator<MasterEvent>> {
    const emitter = new EventEmitter();
    const heard = on(emitter, 'event', { close: ['close'] }) as AsyncIterable<[MasterEvent]>;
    const client = await connectToMaster(
      this.#config,
      { event: (event) => void emitter.emit('event', event), skipped: ({ count }) => onSkipped(count) },
      this.#credentials,
    );
    void client.closed.then(() => emitter.emit('close'));
    await client.master.ask('events.watch', { pattern }).catch((error) => {
      client.close();
      throw error;
    });
    if (signal?.aborted) client.close();
    signal?.addEventListener('abort', client.close);
    async function* stream(): AsyncGenerator<MasterEvent> {
      try {
        for await (const [event] of heard) yield event;
        if (!signal?.aborted) throw (await client.closed) ?? new ClosedError('The master went away');
      } finally {
        signal?.removeEventListener('abort', client.close);
        client.close();
      }
    }
    return stream();
  }

  async #use<T>(work: (client: MasterClient) => Promise<T>): Promise<T> {
    const client = await connectToMaster(this.#config, {}, this.#credentials);
    return work(client).finally(client.close);
  }
}
