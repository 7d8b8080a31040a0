import { createReadStream, existsSync, readdirSync, rmSync, statSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { createGzip } from 'node:zlib';
import type { MasterSettings } from '@brine/config';
import {
  hashBytes,
  makePrivateFolder,
  runProcess,
  unlessMissingSync,
  withTemporaryFolder,
  writeWhole,
} from '@brine/runtime';
import { BrineError } from '@brine/value';
import { type Payload, payloadOf } from './agent-archive.ts';

const MINIMUM_NODE = 'v20.19';
/** Node 21 ended before some of what 20.19 has was added. */
export const NEEDED_NODE = `${MINIMUM_NODE} or newer, other than 21,`;

/** By the name in Node's downloads: the number in an ELF header, and what `uname -m` says. */
const MACHINES = {
  x64: { elf: 62, uname: /^x86_64$/ },
  arm64: { elf: 183, uname: /^(aarch64|arm64)$/ },
  armv7l: { elf: 40, uname: /^armv[78]/ },
  x86: { elf: 3, uname: /^i[3-6]86$/ },
  ppc64le: { elf: 21, uname: /^ppc64le$/ },
  s390x: { elf: 22, uname: /^s390x$/ },
  riscv64: { elf: 243, uname: /^riscv64$/ },
};
/** The path of a program's loader lies within this much of its start. */
const HEADER_BYTES = 64 * 1024;

class NodeStoreError extends BrineError {}

export const fitsAgent = (version: string): boolean =>
  /^v(?!21\.)\d+\.\d+/.test(version) && version.localeCompare(MINIMUM_NODE, 'en', { numeric: true }) >= 0;

const platformName = (machine: string, isMusl: boolean): string => `linux-${machine}${isMusl ? '-musl' : ''}`;

export function platformOfHost(machine: string, libc: string): string {
  const [name = machine.replace(/\W/g, '_')] =
    Object.entries(MACHINES).find(([, { uname }]) => uname.test(machine)) ?? [];
  return platformName(name, libc === 'musl');
}

/** `undefined` for a file that is no program for Linux. */
async function platformOfProgram(path: string): Promise<string | undefined> {
  const file = await open(path);
  const { buffer } = await file.read(Buffer.alloc(HEADER_BYTES)).finally(() => file.close());
  if (buffer.toString('latin1', 0, 4) !== '\x7fELF') return undefined;
  const number = buffer[5] === 2 ? buffer.readUInt16BE(18) : buffer.readUInt16LE(18);
  const [name] = Object.entries(MACHINES).find(([, { elf }]) => elf === number) ?? [];
  return name && platformName(name, buffer.includes('/ld-musl-'));
}

async function compress(program: string, path: string, level: number): Promise<void> {
  await writeWhole(path, async (file) => {
    const source = createReadStream(program, { highWaterMark: 2 ** 20 });
    const gzip = createGzip({ level, chunkSize: 2 ** 20 });
    source.on('error', (error) => gzip.destroy(error));
    for await (const piece of source.pipe(gzip)) await file.writeFile(piece);
  });
}

/** A Node for each platform, for hosts that have none: those that the operator added, and then the one that runs this. */
export class NodeStore {
  readonly #added: string;
  readonly #cache: string;
  readonly #found = new Map<string, Promise<Payload | undefined>>();

  constructor({ data_dir, cachedir }: Pick<MasterSettings, 'data_dir' | 'cachedir'>) {
    this.#added = join(data_dir, 'ssh-nodes-1');
    this.#cache = join(cachedir, 'ssh/node');
  }

  find(platform: string): Promise<Payload | undefined> {
    const found =
      this.#found.get(platform) ?? this.#locate(platform).then((path) => (path ? payloadOf(path) : undefined));
    this.#found.set(platform, found);
    return found;
  }

  /** Where each platform's Node comes from. */
  async list(): Promise<Record<string, string>> {
    const own = await platformOfProgram(process.execPath);
    const names = (unlessMissingSync(() => readdirSync(this.#added)) ?? []).filter((name) => name.endsWith('.gz'));
    const added = names.map((name) => [name.slice(0, -'.gz'.length), join(this.#added, name)]);
    return Object.fromEntries([...(own ? [[own, process.execPath]] : []), ...added]);
  }

  /** Takes the program itself or an archive that has it as `bin/node`, and gives its platform. */
  async add(path: string): Promise<string> {
    if (!existsSync(path)) throw new NodeStoreError(`${path} does not exist`);
    const platform = await platformOfProgram(path);
    if (!platform) return this.#addFromArchive(path);
    makePrivateFolder(this.#added);
    await compress(path, join(this.#added, `${platform}.gz`), 6);
    return platform;
  }

  async #addFromArchive(path: string): Promise<string> {
    const names = (await runProcess(['tar', '-tf', path])).stdout.toString().split('\n');
    const member = names.find((name) => /(^|\/)bin\/node$/.test(name));
    const unfit = new NodeStoreError(`${path} is neither Node for Linux nor an archive that has it as bin/node`);
    if (!member) throw unfit;
    const [version] = /v\d+\.\d+\.\d+/.exec(member) ?? [];
    if (version && !fitsAgent(version))
      throw new NodeStoreError(`${path} has Node ${version}, and ${NEEDED_NODE} is needed`);
    return withTemporaryFolder('brine-node-', async (folder) => {
      const { code } = await runProcess(['tar', '-xf', path, '-C', folder, '--', member]);
      if (code !== 0 || !(await platformOfProgram(join(folder, member)))) throw unfit;
      return this.add(join(folder, member));
    });
  }

  async #locate(platform: string): Promise<string | undefined> {
    const added = join(this.#added, `${platform}.gz`);
    if (existsSync(added)) return added;
    if (platform !== (await platformOfProgram(process.execPath))) return undefined;
    const name = `${hashBytes(`${process.version} ${platform} ${statSync(process.execPath).size}`).slice(0, 16)}.gz`;
    const path = join(this.#cache, name);
    if (existsSync(path)) return path;
    makePrivateFolder(this.#cache);
    for (const old of readdirSync(this.#cache))
      if (!old.startsWith(name)) rmSync(join(this.#cache, old), { force: true });
    // Somebody is waiting for this one.
    await compress(process.execPath, path, 1);
    return path;
  }
}
