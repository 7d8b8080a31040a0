import { readlinkSync } from 'node:fs';
import { errorCode, pause } from '@brine/runtime';
import {
  ArgumentError,
  type Context,
  defineFunction,
  ExecutionError,
  type ExecutionFunction,
  type ExecutionModule,
  param,
  runChecked,
} from '@brine/sdk';
import { Dict, dict, didYouMean, float, messageOf, type Plain, type PlainRecord, toValue } from '@brine/value';
import { compileRegex } from '@brine/value/regex';
import { splitLines } from '../shared/fs/text.ts';
import {
  asksForProcesses,
  listPids,
  listProcesses,
  othersThanThisJob,
  ownerOf,
  type Process,
  readProcess,
  TICKS_PER_SECOND,
} from '../shared/proc/processes.ts';
import { bootTime, resourceFunctions } from './resources.ts';

const pid = param.int("The process's id.");
const signal = param.int("The signal's number.").default(15);
const pattern = param.text("Text in the process's name.");
const user = param.text("Only this account's processes.").optional();
const full = param.flag('Search the whole command line.').default(false);

const seconds = (one: Process, field: number): Plain => float(one.stat(field) / TICKS_PER_SECOND);
const ticksUsed = (one: Process): number => one.stat(14) + one.stat(15);
const bytes = (one: Process, ...keys: string[]): number =>
  keys.reduce((total, key) => total + (one.numbers(key)[0] ?? 0) * 1024, 0);

function linkOf(one: Process, name: string): string | null {
  try {
    return readlinkSync(`/proc/${one.pid}/${name}`);
  } catch (error) {
    // A kernel thread has none, and another account's are hidden.
    if (['ENOENT', 'EACCES', 'ESRCH'].includes(errorCode(error) ?? '')) return null;
    throw error;
  }
}

const cpuOf = (one: Process): PlainRecord => ({
  user: seconds(one, 14),
  system: seconds(one, 15),
  children_user: seconds(one, 16),
  children_system: seconds(one, 17),
  iowait: seconds(one, 42),
});
const memoryOf = (one: Process): PlainRecord => ({
  rss: bytes(one, 'VmRSS'),
  vms: bytes(one, 'VmSize'),
  shared: bytes(one, 'RssFile', 'RssShmem'),
  text: bytes(one, 'VmExe'),
  lib: 0,
  data: bytes(one, 'VmData', 'VmStk'),
  dirty: 0,
});
const startOf = async (one: Process): Promise<Plain> => float((await bootTime()) + one.stat(22) / TICKS_PER_SECOND);

async function describeProcess(context: Context, one: Process): Promise<Dict> {
  return dict({
    pid: one.pid,
    ppid: one.ppid,
    name: one.name,
    cmdline: one.argv,
    exe: linkOf(one, 'exe'),
    cwd: linkOf(one, 'cwd'),
    status: one.status,
    username: await ownerOf(context, one),
    uids: one.numbers('Uid').slice(0, 3),
    gids: one.numbers('Gid').slice(0, 3),
    nice: one.stat(19),
    num_threads: one.stat(20),
    create_time: await startOf(one),
    cpu_times: Object.values(cpuOf(one)).map((value) => toValue(value ?? null)),
    memory_info: Object.values(memoryOf(one)).map((value) => toValue(value ?? null)),
  });
}

async function search(
  context: Context,
  args: { pattern: string; user: string | undefined; full: boolean },
  isRegex = false,
): Promise<number[]> {
  const regex = isRegex ? compileRegex(args.pattern) : undefined;
  const found = [];
  for (const one of othersThanThisJob()) {
    const text = args.full ? one.argv.join(' ') : one.name;
    const matches = regex ? regex.search(text) : text.includes(args.pattern);
    if (matches && (args.user === undefined || args.user === (await ownerOf(context, one)))) found.push(one.pid);
  }
  return found;
}

function send(id: number, number: number): boolean {
  // To kill(2), these mean a whole group, or every process.
  if (id <= 0) throw new ArgumentError(`A process's id is 1 or more, not ${id}`);
  try {
    return process.kill(id, number);
  } catch (cause) {
    if (errorCode(cause) === 'ESRCH') return false;
    throw new ExecutionError(`Cannot send signal ${number} to process ${id}: ${messageOf(cause)}`, { cause });
  }
}

function linesOf(argv: string[]): ExecutionFunction {
  return defineFunction({
    doc: `Returns the lines of \`${argv.join(' ')}\` that hold a name.`,
    params: { name: param.text('The name.') },
    run: async ({ name }, context) => [
      name,
      splitLines(await runChecked(context, argv)).filter((line) => line.includes(name)),
    ],
  });
}

export const psFunctions: ExecutionModule = {
  doc: "Processes, and the machine's use of processors, memory, disks and network.",
  functions: {
    ...resourceFunctions,
    get_pid_list: defineFunction({ doc: 'Returns the ids of all processes.', params: {}, run: listPids }),
    proc_info: defineFunction({
      doc: 'Returns the name, command line, owner, state and use of resources of a process.',
      params: { pid, attrs: param.commaList('Only these fields.').optional() },
      async run(args, context) {
        const one = readProcess(args.pid);
        if (!one) throw new ExecutionError(`There is no process ${args.pid}`);
        const info = await describeProcess(context, one);
        const unknown = args.attrs?.find((key) => !info.has(key));
        if (unknown)
          throw new ArgumentError(
            `ps.proc_info has no field '${unknown}'.${didYouMean(unknown, [...info.keys()].map(String))}`,
          );
        return args.attrs ? new Dict(args.attrs.map((key) => [key, info.get(key) ?? null])) : info;
      },
    }),
    top: defineFunction({
      doc: 'Returns the processes that use the most processor time.',
      params: {
        num_processes: param.int('How many.').default(5),
        interval: param.number('The seconds to measure for.').default(3),
      },
      async run({ num_processes, interval }, context) {
        const before = new Map(listProcesses().map((one) => [one.pid, ticksUsed(one)]));
        await pause(interval * 1000, context.signal);
        const used = (one: Process): number => ticksUsed(one) - (before.get(one.pid) ?? 0);
        const busiest = listProcesses()
          .sort((a, b) => used(b) - used(a))
          .slice(0, num_processes);
        return Promise.all(
          busiest.map(async (one) => ({
            cmd: one.argv.length > 0 ? one.argv : one.name,
            user: await ownerOf(context, one),
            status: one.status,
            pid: one.pid,
            create_time: await startOf(one),
            cpu: cpuOf(one),
            mem: memoryOf(one),
          })),
        );
      },
    }),
    status: defineFunction({
      doc: 'Returns the processes that are in a state.',
      params: { status: param.text('Such as `running`, `sleeping` or `zombie`.') },
      run: ({ status }) =>
        listProcesses()
          .filter((one) => one.status === status)
          .map((one) => ({ pid: one.pid, name: one.name })),
    }),
    pgrep: defineFunction({
      doc: 'Returns the ids of the processes that match, or None.',
      params: {
        pattern,
        user,
        full,
        pattern_is_regex: param.flag('The pattern is a regular expression.').default(false),
      },
      async run(args, context) {
        const found = await search(context, args, args.pattern_is_regex);
        return found.length > 0 ? found : null;
      },
    }),
    pkill: defineFunction({
      doc: 'Signals the processes that match. Returns their ids under `killed`, or None.',
      params: { pattern, user, signal, full },
      async run(args, context) {
        if (!args.pattern && !args.user) throw new ArgumentError('An empty pattern would match every process');
        const killed = (await search(context, args)).filter((id) => send(id, args.signal));
        return killed.length > 0 ? { killed } : null;
      },
    }),
    kill_pid: defineFunction({
      doc: 'Signals a process. Returns False if there is none.',
      params: { pid, signal },
      run: (args) => send(args.pid, args.signal),
    }),
    psaux: defineFunction({
      doc: 'Returns the lines of `ps aux` that match, and their number.',
      params: { name: param.text('A regular expression.') },
      async run({ name }, context) {
        const regex = compileRegex(name);
        const lines = splitLines(await runChecked(context, ['ps', 'auxww'])).filter(
          (line) => regex.search(line) && !asksForProcesses(line),
        );
        return [name, lines, `${lines.length} occurence(s).`];
      },
    }),
    ss: linesOf(['ss', '-neap']),
    netstat: linesOf(['netstat', '-nap']),
    lsof: defineFunction({
      doc: 'Returns what `lsof` says about the processes whose name starts with some text.',
      params: { name: param.text('The text.') },
      async run({ name }, context) {
        const { stdout, stderr } = await context.exec(['lsof', '-c', name]);
        return [name, `${stdout}${stderr}`.trimEnd()];
      },
    }),
  },
};
