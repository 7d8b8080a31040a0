import { existsSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { KeyFolder } from '@brine/crypto';
import { makePrivateFolder } from '@brine/runtime';
import { type Context, ExecutionError, type Outcome, type Reverse, type Setting } from '@brine/sdk';
import { runningState } from '@brine/state';
import { messageOf, str } from '@brine/value';
import { type ChangeListener, listenToChanges } from '../shared/fs/changing.ts';
import { linkDestination } from '../shared/fs/write.ts';
import { Aside } from './aside.ts';
import { FileRecorder } from './file-recorder.ts';
import { keepToSize, noteRecord, recordPath, runPath } from './folder.ts';
import { RecordWriter } from './record.ts';
import { keyOf, readSetting } from './settings.ts';

const FLUSH_MS = 50;

interface Open {
  record: RecordWriter;
  files: FileRecorder;
  listener: ChangeListener;
  aside: Aside | undefined;
}

/** Keeps what a run needs in order to be undone. If that fails the run goes on, unless it has to be `reliable`. */
export class UndoRecorder {
  readonly #context: Context;
  readonly #reliable: boolean;
  readonly #settings = new Map<string, Setting>();
  #opening: Promise<Open> | undefined;
  #opened: Open | undefined;
  #failure: string | undefined;
  /** The states that have changed files since none was running, and how many still are. */
  #states: string[] = [];
  #running = 0;
  #flushing: NodeJS.Timeout | undefined;

  constructor(context: Context, reliable: boolean) {
    this.#context = context;
    this.#reliable = reliable;
  }

  /** Calls `apply`, with what `reverses` name recorded around it. */
  async around(
    context: Context,
    reverses: readonly Reverse[] | undefined,
    triggers: readonly string[] | undefined,
    apply: () => Promise<Outcome>,
  ): Promise<Outcome> {
    const low = runningState(context)?.low;
    const field = (name: string): string => str(low?.get(name) ?? '');
    const noteOthers = async ({ record }: Open): Promise<void> => {
      const state = `${field('state')}.${field('fun')} ${field('__id__')}`;
      if (!reverses) record.add({ kind: 'irreversible', state: context.secrets.mask(state) });
      for (const reverse of reverses ?? []) {
        if (reverse.kind === 'files') continue;
        if (reverse.kind !== 'reaction') await this.#keep(context, record, reverse);
        else record.add({ ...reverse, triggers: [...(triggers ?? [])] });
      }
    };
    const changesFiles = reverses?.filter((reverse) => reverse.kind === 'files') ?? [];
    // Most states have nothing to wait for, and are so quick that waiting would show.
    const isReady = this.#opened && this.#failure === undefined && changesFiles.length === reverses?.length;
    const open = isReady ? this.#opened : await this.#attempt(noteOthers);
    if (!open || changesFiles.length === 0) return apply();

    const { listener } = open;
    this.#states.push(`${field('state')}: ${field('__id__')}`);
    this.#running++;
    listenToChanges(listener);
    try {
      for (const { paths = [] } of changesFiles) for (const path of paths) listener.aboutToChange(path, 'tree');
      return await apply();
    } finally {
      if (--this.#running === 0) {
        listenToChanges(undefined);
        this.#unlessFailed(() => open.files.settle(this.#states.splice(0)));
        this.#flushSoon(open.record);
      }
    }
  }

  /** For what any state of the run may change without saying so. */
  async keep(settings: readonly Setting[]): Promise<void> {
    await this.#attempt(async ({ record }) => {
      for (const setting of settings) await this.#keep(this.#context, record, setting);
    });
  }

  async finish(): Promise<void> {
    const open = await this.#opening?.catch(() => undefined);
    if (!open) return;
    clearTimeout(this.#flushing);
    try {
      // A job that is stopped can start no program.
      for (const setting of this.#failure || this.#context.signal.aborted ? [] : this.#settings.values()) {
        const value = await readSetting(this.#context, setting).catch(() => undefined);
        if (value !== undefined) open.record.add({ kind: 'setting-after', setting, value });
      }
      open.record.sync();
      open.aside?.handOver();
      keepToSize(this.#context, open.record.size + (open.aside?.size ?? 0));
    } catch (error) {
      this.#context.log.warning(`The record for undoing this run is not finished: ${messageOf(error)}`);
      open.aside?.handOver();
    } finally {
      open.record.close();
    }
  }

  /** Until then, a run that is killed counts as cut off in its last change, which is still undone. */
  #flushSoon(record: RecordWriter): void {
    this.#flushing ??= setTimeout(() => {
      this.#flushing = undefined;
      this.#unlessFailed(() => record.flush());
    }, FLUSH_MS);
  }

  async #keep(context: Context, record: RecordWriter, setting: Setting): Promise<void> {
    if (this.#settings.has(keyOf(setting))) return;
    this.#settings.set(keyOf(setting), setting);
    const read = await readSetting(context, setting).then(
      (value) => ({ value }),
      (error) => ({ error }),
    );
    if ('value' in read) record.add({ kind: 'setting-before', setting, value: read.value });
    else
      record.add({ kind: 'irreversible', state: context.secrets.mask(`${keyOf(setting)} (${messageOf(read.error)})`) });
    // A firewall that cuts the machine off tends to be followed by someone pulling its plug.
    if (this.#reliable) record.sync();
  }

  async #open(): Promise<Open> {
    const { options, job } = this.#context;
    const vault = await new KeyFolder(options.pki_dir).vault();
    const path = recordPath(this.#context, job.jid);
    makePrivateFolder(dirname(path));
    noteRecord(this.#context);
    const record = new RecordWriter(path, vault);
    const aside = this.#reliable ? undefined : new Aside(this.#context, vault);
    const own = [options.cachedir, options.__data_dir].filter((folder) => folder !== undefined);
    const maxBytes = Math.min(options.undo_max_bytes, record.freeBytes / 2);
    const files = new FileRecorder(record, aside, maxBytes, own.filter(existsSync).map(linkDestination));
    this.#opened = { record, files, listener: this.#guarded(files), aside };
    return this.#opened;
  }

  async #attempt(work: (open: Open) => Promise<void>): Promise<Open | undefined> {
    try {
      this.#opening ??= this.#open();
      const open = await this.#opening;
      if (this.#failure === undefined) await work(open);
    } catch (error) {
      this.#fail(error);
    }
    this.#refuseIfUnreliable();
    return this.#failure === undefined ? this.#opening : undefined;
  }

  #guarded(files: FileRecorder): ChangeListener {
    const guard = <T>(work: () => T): T | undefined => {
      const result = this.#unlessFailed(work);
      this.#refuseIfUnreliable();
      return result;
    };
    return {
      aboutToChange: (path, extent) => guard(() => files.aboutToChange(path, extent)),
      aboutToEdit: (path, edit) => guard(() => files.aboutToEdit(path, edit)),
      aboutToSetPermissions: (edits) => guard(() => files.aboutToSetPermissions(edits, this.#states)),
      aboutToReplace: (path, content) => guard(() => files.aboutToReplace(path, content)),
      aboutToMove: (source, destination) => guard(() => files.aboutToMove(source, destination, this.#states)),
      notRenamed: (source, destination) => guard(() => files.notRenamed(source, destination)),
      aboutToLink: (path) => guard(() => files.aboutToLink(path)),
      hasMadeFolder: (path, stats) => guard(() => files.hasMadeFolder(path, stats, this.#states)),
      takeFolder: (path) => this.#unlessFailed(() => files.takeFolder(path, this.#states)) ?? false,
    };
  }

  #unlessFailed<T>(work: () => T): T | undefined {
    try {
      return this.#failure === undefined ? work() : undefined;
    } catch (error) {
      this.#fail(error);
      return undefined;
    }
  }

  /** Half a record would undo half a run, and call it whole. A reliable run stops changing things instead. */
  #fail(error: unknown): void {
    if (this.#failure !== undefined) return;
    this.#failure = messageOf(error);
    if (this.#reliable) return;
    const { log, job } = this.#context;
    log.warning(`This run cannot be undone: ${this.#failure}`);
    try {
      for (const path of [runPath(this.#context, job.jid), recordPath(this.#context, job.jid)]) {
        if (existsSync(path)) rmSync(path);
      }
    } catch (cause) {
      log.warning(`What was recorded of it cannot be removed, and would undo only a part: ${messageOf(cause)}`);
    }
  }

  #refuseIfUnreliable(): void {
    if (!this.#reliable || this.#failure === undefined) return;
    throw new ExecutionError(`Not changed, as revert_in could not undo it: ${this.#failure}`);
  }
}
