import { createReadStream, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import {
  COMMON_FLAGS,
  complain,
  configRequest,
  numberFlag,
  OUTPUT_FLAGS,
  outputOverrides,
  Printer,
  readFlags,
  readTarget,
  runCommand,
  TARGET_FLAGS,
  type TargetChoice,
  UsageError,
} from '@brine/command';
import { explain, reportNoMatch, saltsWords } from '@brine/command/jobs';
import { isAtRest, JobWatch } from '@brine/command/master';
import { loadMasterConfig, type MasterConfig } from '@brine/config';
import { Dict, isDict, messageOf, type Value } from '@brine/value';

const CHUNK_BYTES = 2 ** 20;
const MAX_WHOLE_BYTES = 32 * 2 ** 20;
const FLAGS = {
  chunked: { names: '-C --chunked', doc: 'Send in pieces, which allows folders and files of any size.' },
  no_compression: { names: '-n --no-compression', doc: 'No effect.' },
  timeout: { names: '-t --timeout SECONDS', doc: 'How long to wait for a minion whose link breaks.' },
  ...TARGET_FLAGS,
  ...OUTPUT_FLAGS,
  ...COMMON_FLAGS,
} as const;

/** Runs a function on the targets, and then narrows them to those on which it worked. */
class Transfer {
  readonly results = new Dict();
  failed = false;
  readonly #config: MasterConfig;
  #target: TargetChoice | undefined;

  constructor(config: MasterConfig, target: TargetChoice) {
    this.#config = config;
    this.#target = target;
  }

  async send(fun: string, args: Value[], path?: string): Promise<void> {
    if (!this.#target) return;
    const watch = new JobWatch(this.#config);
    await watch.submit({
      ...this.#target,
      calls: [{ fun, args, kwargs: new Dict() }],
      graceSeconds: this.#config.settings.timeout,
      watch: true,
    });
    const good = new Set<string>();
    for await (const batch of watch.news()) {
      for (const { report, value = saltsWords(report) } of batch.filter((news) => isAtRest(news.report))) {
        const known = this.results.get(report.id);
        this.results.set(report.id, path === undefined ? value : (isDict(known) ? known : new Dict()).set(path, value));
        if (report.state !== 'returned') complain(`${report.id}: ${explain(report)}`);
        const outcomes = isDict(value) ? [...value.values()] : [value];
        if (report.retcode === 0 && outcomes.every((outcome) => outcome === true)) good.add(report.id);
        else this.failed = true;
      }
    }
    this.#target = good.size > 0 ? { target: [...good], targetType: 'list' } : undefined;
  }
}

async function sendInChunks(transfer: Transfer, source: string, destination: string): Promise<void> {
  const stats = statSync(source);
  if (stats.isDirectory()) {
    const names = readdirSync(source).sort();
    if (names.length === 0) await transfer.send('cp.recv_chunked', [destination, null], destination);
    for (const name of names) await sendInChunks(transfer, join(source, name), join(destination, name));
    return;
  }
  const send = (chunk: Uint8Array, append: Value): Promise<void> =>
    transfer.send('cp.recv_chunked', [destination, chunk, append, false, stats.mode & 0o7777], destination);
  // Salt's own minions take None as false, and the two words as true.
  let held: Uint8Array | undefined;
  let started = false;
  for await (const chunk of createReadStream(source, { highWaterMark: CHUNK_BYTES })) {
    if (held) await send(held, started ? 'more' : null);
    started = held !== undefined;
    held = chunk;
  }
  await send(held ?? new Uint8Array(), started && 'last');
}

async function main(): Promise<number> {
  const { given, positionals } = readFlags({
    name: 'salt-cp',
    usage: "[options] '<target>' SOURCE... DESTINATION",
    flags: FLAGS,
  });
  const [targetText, ...paths] = positionals;
  const destination = paths.pop();
  if (destination === undefined || paths.length === 0)
    throw new UsageError('Name a target, a source and a destination');
  const config = await loadMasterConfig(
    configRequest(given, { ...outputOverrides(given), timeout: numberFlag('--timeout', given.timeout) }),
  );
  const printer = new Printer(given, config);
  const sources = paths.map((path) => {
    try {
      return { path: resolve(path), stats: statSync(path) };
    } catch (cause) {
      throw new UsageError(messageOf(cause), { cause });
    }
  });
  const transfer = new Transfer(config, readTarget(targetText, given));
  try {
    if (given.chunked) {
      for (const { path, stats } of sources) {
        const intoFolder = destination.endsWith('/') || sources.length > 1 || stats.isDirectory();
        await sendInChunks(transfer, path, intoFolder ? join(destination, basename(path)) : destination);
      }
    } else {
      if (
        sources.some(({ stats }) => stats.isDirectory()) ||
        sources.reduce((sum, { stats }) => sum + stats.size, 0) > MAX_WHOLE_BYTES
      ) {
        throw new UsageError(`A folder, or more than ${MAX_WHOLE_BYTES / 2 ** 20} MiB, needs --chunked`);
      }
      await transfer.send('cp.recv', [new Dict(sources.map(({ path }) => [path, readFileSync(path)])), destination]);
    }
  } catch (error) {
    return reportNoMatch(error, printer);
  }
  await printer.print(transfer.results);
  return Number(transfer.failed);
}

void runCommand('salt-cp', main);
