import { availableParallelism, cpus } from 'node:os';
import { figuresOf, PAGE_BYTES, readKernelFile, readKernelTable, rowsOf } from '@brine/grains/kernel';
import { pause } from '@brine/runtime';
import { defineFunction, param, runChecked } from '@brine/sdk';
import { Dict, type Float, float, type PlainRecord } from '@brine/value';
import { strftime } from '@brine/value/strftime';
import { statOf } from '../shared/fs/paths.ts';
import { CPU_FIELDS, interfaceRows, spaceAt } from '../shared/proc/counters.ts';
import { allOptions, readMounts } from '../shared/proc/mounts.ts';
import { TICKS_PER_SECOND } from '../shared/proc/processes.ts';

const SECTOR_BYTES = 512;
const per_cpu = param.flag('Give one for each processor.').default(false);
const all = param.flag('Include the file systems that have no device.').default(false);

const percent = (part: number, whole: number): Float => float(whole > 0 ? Math.round((part / whole) * 1000) / 10 : 0);
const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);

async function figuresIn(path: string, unit = 1): Promise<(key: string) => number> {
  return figuresOf(await readKernelFile(path), unit);
}

export const bootTime = async (): Promise<number> => (await figuresIn('/proc/stat'))('btime');
const memory = (): Promise<(key: string) => number> => figuresIn('/proc/meminfo', 1024);

async function cpuTicks(each: boolean): Promise<number[][]> {
  const rows = (await readKernelTable('/proc/stat')).filter(([key]) => (each ? /^cpu\d+$/.test(key) : key === 'cpu'));
  return rows.map((row) => row.slice(1).map(Number));
}

async function partitions(everything: boolean): Promise<Record<'device' | 'mountpoint' | 'fstype' | 'opts', string>[]> {
  const onDevices = ['zfs', ...(await readKernelTable('/proc/filesystems')).map(([first]) => first)];
  const mounts = (await readMounts()).filter(({ fstype }) => everything || onDevices.includes(fstype));
  return mounts.map((one) => ({
    device: one.device,
    mountpoint: one.point,
    fstype: one.fstype,
    opts: allOptions(one).join(','),
  }));
}

async function diskUsage(path: string): Promise<PlainRecord> {
  const { total, used, available } = await spaceAt(path);
  return { total, used, free: available, percent: percent(used, used + available) };
}

/** Adds up, over the rows, each named column times its unit. */
function totals(rows: string[][], columns: Record<string, number>, unitOf = (_: string): number => 1): Dict {
  return new Dict(
    Object.entries(columns).map(([key, column]) => [key, sum(rows.map((row) => Number(row[column]))) * unitOf(key)]),
  );
}

export const resourceFunctions = {
  cpu_times: defineFunction({
    doc: 'Returns the seconds that the processors have spent in each mode.',
    params: { per_cpu },
    async run(args) {
      const modes = [...CPU_FIELDS, 'guest', 'guest_nice'];
      const times = (await cpuTicks(args.per_cpu)).map(
        (ticks) => new Dict(modes.map((mode, index) => [mode, float((ticks[index] ?? 0) / TICKS_PER_SECOND)])),
      );
      return args.per_cpu ? times : (times[0] ?? null);
    },
  }),
  cpu_percent: defineFunction({
    doc: 'Returns how busy the processors are.',
    params: { interval: param.number('The seconds to measure for.').default(0.1), per_cpu },
    async run(args, context) {
      const before = await cpuTicks(args.per_cpu);
      await pause(args.interval * 1000, context.signal);
      const loads = (await cpuTicks(args.per_cpu)).map((ticks, cpu) => {
        const spent = CPU_FIELDS.map((_, index) => Math.max(0, (ticks[index] ?? 0) - (before[cpu]?.[index] ?? 0)));
        const idle = spent.filter((_, index) => ['idle', 'iowait'].includes(CPU_FIELDS[index] ?? ''));
        return percent(sum(spent) - sum(idle), sum(spent));
      });
      return args.per_cpu ? loads : (loads[0] ?? null);
    },
  }),
  num_cpus: defineFunction({
    doc: 'Returns the number of processors.',
    params: {},
    run: () => cpus().length || availableParallelism(),
  }),
  virtual_memory: defineFunction({
    doc: 'Returns the use of memory, in bytes.',
    params: {},
    async run() {
      const of = await memory();
      const total = of('MemTotal');
      const available = of('MemAvailable');
      const free = of('MemFree');
      const buffers = of('Buffers');
      const cached = of('Cached') + of('SReclaimable');
      const used = total - free - cached - buffers;
      return {
        total,
        available,
        percent: percent(total - available, total),
        used: used < 0 ? total - free : used,
        free,
        active: of('Active'),
        inactive: of('Inactive'),
        buffers,
        cached,
        shared: of('Shmem'),
        slab: of('Slab'),
      };
    },
  }),
  swap_memory: defineFunction({
    doc: 'Returns the use of swap, in bytes.',
    params: {},
    async run() {
      const of = await memory();
      const paged = await figuresIn('/proc/vmstat', PAGE_BYTES);
      const total = of('SwapTotal');
      const free = of('SwapFree');
      return {
        total,
        used: total - free,
        free,
        percent: percent(total - free, total),
        sin: paged('pswpin'),
        sout: paged('pswpout'),
      };
    },
  }),
  total_physical_memory: defineFunction({
    doc: 'Returns the bytes of memory.',
    params: {},
    run: async () => (await memory())('MemTotal'),
  }),
  boot_time: defineFunction({
    doc: 'Returns when the machine started, in seconds since 1970.',
    params: { time_format: param.text('Return it as text, in this format of `strftime`.').optional() },
    run: async ({ time_format }) =>
      time_format ? strftime(new Date((await bootTime()) * 1000), time_format) : bootTime(),
  }),
  disk_partitions: defineFunction({
    doc: 'Returns the mounted file systems.',
    params: { all },
    run: (args) => partitions(args.all),
  }),
  disk_usage: defineFunction({
    doc: 'Returns the use of the file system that holds a path, in bytes.',
    params: { path: param.text('The path.') },
    run: ({ path }) => diskUsage(path),
  }),
  disk_partition_usage: defineFunction({
    doc: 'Returns the mounted file systems with their use.',
    params: { all },
    run: async (args) =>
      Promise.all((await partitions(args.all)).map(async (one) => ({ ...one, ...(await diskUsage(one.mountpoint)) }))),
  }),
  network_io_counters: defineFunction({
    doc: 'Returns the traffic of all interfaces together, or of one. One that does not exist gives False.',
    params: { interface: param.text('The interface.').optional() },
    async run(args) {
      const rows = (await interfaceRows()).filter(([name]) => !args.interface || name === args.interface);
      const columns = {
        bytes_sent: 9,
        bytes_recv: 1,
        packets_sent: 10,
        packets_recv: 2,
        errin: 3,
        errout: 11,
        dropin: 4,
        dropout: 12,
      };
      return rows.length > 0 && totals(rows, columns);
    },
  }),
  disk_io_counters: defineFunction({
    doc: 'Returns the I/O of all disks together, or of one device. One that does not exist gives False.',
    params: { device: param.text('The device, such as `sda1`.').optional() },
    async run({ device }) {
      const isWanted = (name = ''): boolean =>
        device ? name === device : !!statOf(`/sys/block/${name.replaceAll('/', '!')}`);
      const rows = (await readKernelTable('/proc/diskstats')).filter((row) => isWanted(row[2]));
      const columns = {
        read_count: 3,
        write_count: 7,
        read_bytes: 5,
        write_bytes: 9,
        read_time: 6,
        write_time: 10,
        read_merged_count: 4,
        write_merged_count: 8,
        busy_time: 12,
      };
      return rows.length > 0 && totals(rows, columns, (key) => (key.endsWith('bytes') ? SECTOR_BYTES : 1));
    },
  }),
  get_users: defineFunction({
    doc: 'Returns who is logged in.',
    params: {},
    async run(_, context) {
      const listed = await runChecked(context, ['who', '-u'], { env: { TZ: 'UTC', LC_ALL: 'C.UTF-8' } });
      return rowsOf(listed).map(([name, terminal, day, time, , pid, host = '']) => ({
        name,
        terminal,
        host: host.replace(/^\(|\)$/g, ''),
        started: float(Date.parse(`${day}T${time}Z`) / 1000),
        pid: Number(pid),
      }));
    },
  }),
};
