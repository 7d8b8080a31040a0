import { statfs } from 'node:fs/promises';
import { readKernelFile, readKernelTable, rowsOf } from '@brine/grains/kernel';
import { ExecutionError } from '@brine/sdk';
import { Dict, dict, int, messageOf, type Value } from '@brine/value';

/** The kernel's counters have 64 bits. */
const counter = (word: string | undefined): Value =>
  word && /^-?\d+$/.test(word) ? int(BigInt(word)) : (word ?? null);
const named = (names: string[], words: string[]): Dict =>
  new Dict(names.map((name, index) => [name, counter(words[index])]));

export const CPU_FIELDS = 'user nice system idle iowait irq softirq steal'.split(' ');
const DISK_FIELDS = `major minor device reads_issued reads_merged sectors_read ms_spent_reading writes_completed
  writes_merged sectors_written ms_spent_writing io_in_progress ms_spent_in_io weighted_ms_spent_in_io`.split(/\s+/);
const INTERFACE_FIELDS = `iface rx_bytes rx_packets rx_errs rx_drop rx_fifo rx_frame rx_compressed rx_multicast
  tx_bytes tx_packets tx_errs tx_drop tx_fifo tx_colls tx_carrier tx_compressed`.split(/\s+/);

export async function cpustats(): Promise<Dict> {
  const describe = (key: string, [first, ...others]: string[]): Value => {
    if (key === 'cpu') return named(CPU_FIELDS, [first ?? '', ...others]);
    if (key === 'intr') return dict({ total: counter(first), irqs: others.map(counter) });
    return key === 'softirq' ? dict({ total: counter(first), softirqs: others.map(counter) }) : counter(first);
  };
  return new Dict((await readKernelTable('/proc/stat')).map(([key, ...words]) => [key, describe(key, words)]));
}

export async function meminfo(): Promise<Dict> {
  const rows = await readKernelTable('/proc/meminfo');
  return new Dict(rows.map(([key, value, unit]) => [key.replace(':', ''), dict({ value, unit })]));
}

export async function cpuinfo(): Promise<Dict> {
  const fields = (await readKernelFile('/proc/cpuinfo')).matchAll(/^([^:\n]+?)[ \t]*:[ \t]*(.*)$/gm);
  return new Dict(Array.from(fields, ([, key = '', text = '']) => [key, key === 'flags' ? text.split(' ') : text]));
}

export async function diskstats(): Promise<Dict> {
  return new Dict((await readKernelTable('/proc/diskstats')).map((row) => [row[2] ?? '', named(DISK_FIELDS, row)]));
}

export async function vmstats(): Promise<Dict> {
  return new Dict((await readKernelTable('/proc/vmstat')).map(([key, value]) => [key, counter(value)]));
}

/** Each protocol has a line of names, and then one of counts. */
export async function netstats(): Promise<Dict> {
  const rows = await readKernelTable('/proc/net/netstat');
  const protocols = new Dict();
  for (const [index, [key, ...names]] of rows.entries()) {
    if (index % 2 === 0) protocols.set(key.replace(':', ''), named(names, rows[index + 1]?.slice(1) ?? []));
  }
  return protocols;
}

export const interfaceRows = async (): Promise<[string, ...string[]][]> =>
  rowsOf((await readKernelFile('/proc/net/dev')).replaceAll(':', ' ')).slice(2);

export const netdev = async (): Promise<Dict> =>
  new Dict((await interfaceRows()).map((row) => [row[0], named(INTERFACE_FIELDS, row)]));

/** In bytes. `available` leaves out what is reserved for root. */
export async function spaceAt(path: string): Promise<Record<'total' | 'used' | 'available', number>> {
  const { bsize, blocks, bfree, bavail } = await statfs(path).catch((cause: unknown) => {
    throw new ExecutionError(`Cannot measure the file system of ${path}: ${messageOf(cause)}`, { cause });
  });
  return { total: blocks * bsize, used: (blocks - bfree) * bsize, available: bavail * bsize };
}
