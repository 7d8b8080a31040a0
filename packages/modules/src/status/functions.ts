import { existsSync } from 'node:fs';
import { availableParallelism, loadavg, uptime } from 'node:os';
import { readKernelFile, rowsOf } from '@brine/grains/kernel';
import {
  type Context,
  defineFunction,
  type ExecutionFunction,
  type ExecutionModule,
  param,
  runChecked,
} from '@brine/sdk';
import { Dict, dict, float, isDict, messageOf, type Plain, str, toValue } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';
import { compileRegex } from '@brine/value/regex';
import { strftime } from '@brine/value/strftime';
import { cpuinfo, cpustats, diskstats, meminfo, netdev, netstats, spaceAt, vmstats } from '../shared/proc/counters.ts';
import { readMounts } from '../shared/proc/mounts.ts';
import { listProcesses, othersThanThisJob, ownerOf } from '../shared/proc/processes.ts';
import { masterFunctions } from './master.ts';

async function diskusage(context: Context, wanted: string[] = []): Promise<Dict> {
  const paths = wanted.filter((word) => word.startsWith('/'));
  const types = wanted.length === 0 ? ['*'] : wanted.filter((word) => !word.startsWith('/'));
  const mounts = (await readMounts()).filter(({ fstype }) => types.some((type) => matchesGlob(fstype, type)));
  const usage = new Dict();
  for (const path of [...paths, ...mounts.map(({ point }) => point)].filter((place) => existsSync(place))) {
    const space = await spaceAt(path).catch((error: unknown) => void context.log.warning(messageOf(error)));
    usage.set(path, dict({ available: space?.available ?? null, total: space?.total ?? null }));
  }
  return usage;
}

async function describeUptime(context: Context): Promise<Plain> {
  const seconds = Math.floor(uptime());
  const since = new Date(Date.now() - seconds * 1000);
  return {
    seconds,
    since_iso: since.toISOString().replace('Z', '000'),
    since_t: Math.floor(since.getTime() / 1000),
    days: Math.floor(seconds / 86_400),
    time: `${Math.floor((seconds % 86_400) / 3600)}:${Math.floor((seconds % 3600) / 60)}`,
    users: rowsOf(await runChecked(context, ['who', '-s'])).length,
  };
}

async function sessions(context: Context): Promise<Plain> {
  // -f toggles the FROM column, and distributions differ in which way.
  const [, titles = [], ...rows] = rowsOf(await runChecked(context, ['w']));
  const from = [...titles].indexOf('FROM');
  return rows.map((row) => {
    const [user, tty, login, idle, jcpu, pcpu, ...what] = row.filter((_, index) => index !== from);
    return { idle, jcpu, login, pcpu, tty, user, what: what.join(' ') };
  });
}

const REPORTS: Record<string, [doc: string, read: (context: Context) => Plain | Promise<Plain>]> = {
  cpuinfo: ["Returns the last processor's entry in `/proc/cpuinfo`.", cpuinfo],
  cpustats: ['Returns the counters of `/proc/stat`.', cpustats],
  diskstats: ['Returns the I/O counters of each block device.', diskstats],
  loadavg: [
    'Returns the load averages over 1, 5 and 15 minutes.',
    () => new Dict(loadavg().map((load, index) => [`${[1, 5, 15][index]}-min`, float(load)])),
  ],
  meminfo: ['Returns the values of `/proc/meminfo`, with their units.', meminfo],
  netdev: ['Returns the counters of each network interface.', netdev],
  netstats: ['Returns the counters of `/proc/net/netstat`.', netstats],
  uptime: ['Returns how long the machine has been up, since when, and how many users are logged in.', describeUptime],
  vmstats: ['Returns the counters of `/proc/vmstat`.', vmstats],
  w: ['Returns who is logged in, and what they are running.', sessions],
};

const reports = Object.entries(REPORTS).map(([name, [doc, read]]): [string, ExecutionFunction] => [
  name,
  defineFunction({ doc, params: {}, run: (_, context) => read(context) }),
]);

export const statusFunctions: ExecutionModule = {
  doc: 'The load, memory, disks and processes of the machine.',
  functions: {
    ...Object.fromEntries(reports),
    ...masterFunctions,
    all_status: defineFunction({
      doc: 'Returns the reports on processors, disks, memory, network, uptime and users together.',
      params: {},
      async run(_, context) {
        const all = dict({ diskusage: await diskusage(context) });
        for (const [name, [, read]] of Object.entries(REPORTS)) all.set(name, toValue(await read(context)));
        return all;
      },
    }),
    custom: defineFunction({
      doc: 'Returns the fields that options such as `status.cpustats.custom: [cpu, ctxt]` name.',
      params: {},
      async run(_, context) {
        const chosen = new Dict();
        for (const [option, fields] of context.opts) {
          const name = /^(status\.\w+)\.custom$/.exec(str(option))?.[1];
          if (!name || !Array.isArray(fields)) continue;
          const report = await context.call(name);
          for (const field of fields) chosen.set(field, (isDict(report) ? report.get(field) : undefined) ?? 'UNKNOWN');
        }
        return chosen;
      },
    }),
    diskusage: defineFunction({
      doc: 'Returns the total and the available bytes of file systems.',
      params: { args: param.rest('Paths, and globs for types of file system. Default: all that are mounted.') },
      run: ({ args }, context) => diskusage(context, args.map(str)),
    }),
    nproc: defineFunction({
      doc: 'Returns the number of processors that the minion may use.',
      params: {},
      inline: true,
      run: () => availableParallelism(),
    }),
    pid: defineFunction({
      doc: 'Returns the ids of the processes whose command line matches, one a line.',
      params: { sig: param.text('A regular expression.') },
      run({ sig }) {
        const pattern = compileRegex(sig);
        const found = othersThanThisJob().filter(({ line }) => pattern.search(line));
        return found.map(({ pid }) => pid).join('\n');
      },
    }),
    procs: defineFunction({
      doc: 'Returns the user and the command line of each process.',
      params: {},
      async run(_, context) {
        const all = new Dict();
        for (const one of listProcesses())
          all.set(`${one.pid}`, dict({ user: await ownerOf(context, one), cmd: one.line }));
        return all;
      },
    }),
    time: defineFunction({
      doc: 'Returns the local time.',
      params: { format: param.text('As for `strftime`.').default('%A, %d. %B %Y %I:%M%p') },
      run: ({ format }) => strftime(new Date(), format),
    }),
    version: defineFunction({
      doc: "Returns the kernel's version line.",
      params: {},
      inline: true,
      run: async () => (await readKernelFile('/proc/version')).trim(),
    }),
  },
};
