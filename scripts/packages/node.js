// The Node that the packages carry.
import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { run } from './files.js';

const SCHEDULE = createRequire(import.meta.url)('node-releases/data/release-schedule/release-schedule.json');
const OLDEST = 'v20.19';
const FACTS = `JSON.stringify({
  version: process.version,
  arch: process.arch,
  platform: process.platform,
  isShared: Object.entries(process.config.variables).some(([name, on]) => /^node_shared/.test(name) && on === true),
})`;

/** `given` is the program, or an unpacked download that has it as bin/node. Throws if it is not fit to be carried. */
export function examineNode(given, { allowEndOfLife }) {
  const path = realpathSync(statSync(given).isDirectory() ? join(given, 'bin/node') : given);
  let facts;
  try {
    facts = JSON.parse(run(path, ['-p', FACTS]));
  } catch (cause) {
    throw new Error(`${path} is no Node that runs here. Build on the architecture that the packages are for.`, {
      cause,
    });
  }
  const { version, arch, platform, isShared } = facts;
  if (version.localeCompare(OLDEST, 'en', { numeric: true }) < 0)
    throw new Error(`${path} is Node ${version}, and Brine needs ${OLDEST} or later.`);
  // One that is newer than the schedule has not ended.
  const end = SCHEDULE[version.split('.')[0]]?.end;
  if (end && new Date(end) < new Date() && !allowEndOfLife) {
    throw new Error(
      `Node ${version} has had no security fixes since ${end}. Name a supported one with --node, or pass --allow-end-of-life.`,
    );
  }
  if (platform !== 'linux' || isShared)
    throw new Error(`${path} cannot be carried: use a self-contained Node for Linux, as from nodejs.org.`);
  const prefix = dirname(dirname(path));
  const licence = ['LICENSE', 'share/doc/nodejs/LICENSE'].map((name) => join(prefix, name)).find(existsSync);
  if (!licence) throw new Error(`Node's LICENSE is not below ${prefix}, and must go with it.`);
  return { path, arch, licence };
}

/** What these programs and addons need of the system, as their own tables name it. */
export function librariesOf(paths) {
  const texts = paths.map((path) => readFileSync(path, 'latin1'));
  const minors = texts.flatMap((text) => Array.from(text.matchAll(/\0GLIBC_2\.(\d+)/g), ([, minor]) => Number(minor)));
  return { glibc: `2.${Math.max(...minors)}`, needsAtomic: texts.some((text) => text.includes('\0libatomic.so.1\0')) };
}
