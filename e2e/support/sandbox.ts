import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { runProcess, searchPath, which } from '@brine/runtime';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';

const CHECKOUT = realpathSync(fileURLToPath(new URL('../..', import.meta.url)));
const INIT = fileURLToPath(new URL('sandbox-init.sh', import.meta.url));
const IN_CGROUP = fileURLToPath(new URL('sandbox-cgroup.sh', import.meta.url));
/** Where `.ci/roots` builds other systems than this machine's. */
const ROOTS = '/var/cache/brine-roots';
const NODE = realpathSync(process.execPath);
const NODE_FOLDER = dirname(NODE);
const SYSTEM_PATH = searchPath('');
/** Node may be installed on a file system that the overlay does not cover. */
const NODE_ELSEWHERE = SYSTEM_PATH.includes(NODE_FOLDER) ? [] : [dirname(NODE_FOLDER)];
const ENVIRONMENT = {
  PATH: [join(CHECKOUT, 'node_modules/.bin'), ...NODE_ELSEWHERE.map(() => NODE_FOLDER), ...SYSTEM_PATH].join(':'),
  HOME: '/root',
  USER: 'root',
  LOGNAME: 'root',
  LANG: 'C.UTF-8',
};
/** No namespace confines the kernel's modules, clock, power switch, log, audit or security policy. */
const MACHINE_POWERS =
  '-sys_module,-sys_time,-sys_boot,-sys_rawio,-syslog,-wake_alarm,-block_suspend,-audit_control,-audit_read,-mac_admin';
const WITHOUT_MACHINE_POWERS = ['setpriv', `--bounding-set=${MACHINE_POWERS}`, '--'];
/** Lists what has been written where configuration lives. Caches, logs and servers' data change by themselves. */
const LIST_WRITTEN = `cd /run/written && find etc home opt root srv usr var/spool var/www var/lib/dpkg/status \
  \\( -name .cache -o -name .npm -o -name .rpmdb -o -path etc/salt \\) -prune -o -type f,l -printf '%p %C@ %s\\n' \
  -o -printf '%p %m %U %G\\n' 2>/dev/null | sort || true`;

export interface Needs {
  root?: boolean;
  /** Names on the PATH, or full paths. */
  programs?: string[];
  /** The tests copy the running Node to a machine that has none. */
  portableNode?: boolean;
  /** A system that `.ci/roots` builds: Debian 13 with apt 3, Debian's unstable with dnf 5, or Debian 13 with servers. */
  system?: 'trixie' | 'sid' | 'services' | 'packagers';
}

export interface SandboxOptions extends Pick<Needs, 'system'> {
  /** `shared` keeps the real machine's network, for a server that the test runs outside. An open sandbox lends its own. */
  network?: 'private' | 'shared' | Sandbox;
  /** Pid 1 is a real systemd, which has started only its journal. */
  systemd?: boolean;
}

/** A place for a new child of this process's control group, in the cgroup2 hierarchy. */
function newCgroup(name: string): string {
  const hierarchy = /^\S+ (\S+) cgroup2 /m.exec(readFileSync('/proc/mounts', 'utf8'))?.[1];
  const own = /^0::(.*)/m.exec(readFileSync('/proc/self/cgroup', 'utf8'))?.[1];
  if (!hierarchy || !own) throw new Error('systemd needs cgroup2, which is not mounted');
  return join(hierarchy, own, name);
}

/** As the real machine counts it. Throws until systemd has moved itself to its scope. */
function systemdPid(cgroup: string): number {
  const pids = readFileSync(join(cgroup, 'init.scope/cgroup.procs'), 'utf8').match(/\d+/g) ?? [];
  const pid = pids.find((one) => /^NSpid:.*\s1$/m.test(readFileSync(`/proc/${one}/status`, 'utf8')));
  if (!pid) throw new Error('systemd has not started');
  return Number(pid);
}

const USES_SHARED_LIBRARIES = Object.entries(process.config.variables).some(
  ([name, on]) => /^node_shared/.test(name) && on === true,
);

/** A `describe` whose tests are skipped, with the reason, on a machine that lacks something. Under CI they fail. */
export function describeNeeding(
  title: string,
  { root, programs = [], system, portableNode }: Needs,
  body: () => void,
): void {
  // Such a Node is no fault of the CI machine's, as a missing program would be.
  if (portableNode && USES_SHARED_LIBRARIES) {
    it(title, ({ skip }) => skip('needs a self-contained Node, as from nodejs.org'));
    return;
  }
  const missing = [...(root && process.geteuid?.() !== 0 ? ['root'] : []), ...programs.filter((name) => !which(name))];
  if (system && !existsSync(join(ROOTS, system))) missing.push(`Debian ${system}, which .ci/roots builds`);
  if (missing.length === 0) {
    describe(title, body);
    return;
  }
  const reason = `needs ${missing.join(', ')}`;
  it(`${title} (${reason})`, ({ skip }) => {
    if (process.env.CI === 'true') throw new Error(`'${title}' ${reason}, and CI must run every test`);
    process.stderr.write(`Skipped '${title}': it ${reason}\n`);
    skip(reason);
  });
}

export interface Ran {
  code: number;
  stdout: string;
  stderr: string;
}

export interface StateResult {
  name: string;
  result: boolean | null;
  comment: string;
  changes: Record<string, unknown>;
  warnings?: string[];
  __id__: string;
  __run_num__: number;
}

/** The text of an SLS file, or one state as its function and arguments: `['pkg.installed', { name: 'vim' }]`. */
export type States = string | readonly [fun: string, args: Record<string, unknown>];

function toSls(states: States): string {
  if (typeof states === 'string') return states;
  const [fun, args] = states;
  const list = Object.entries(args).map(([key, value]) => ({ [key]: value }));
  return `#!json\n${JSON.stringify({ single: { [fun]: list } })}`;
}

const changed = ({ changes }: StateResult): boolean => Object.keys(changes).length > 0;
const failures = (results: StateResult[]): StateResult[] => results.filter(({ result }) => result === false);

/**
 * A throw-away root: this machine's files under an overlay in memory, with processes, a host name and a network of its
 * own. It is a masterless minion, `web1.example.com`, with an empty /srv/salt and /srv/pillar.
 */
export class Sandbox {
  #open:
    | { init: ChildProcessWithoutNullStreams; ended: Promise<unknown>; enter: string[]; target?: number }
    | undefined;

  async open({ network = 'private', systemd = false, system }: SandboxOptions = {}): Promise<void> {
    const folder = mkdtempSync(join(tmpdir(), 'brine-root-'));
    const cgroup = systemd ? newCgroup(basename(folder)) : undefined;
    const namespaces = ['--mount', '--uts', '--ipc'];
    const kind = network === 'private' ? 'private' : 'shared';
    const joined = network instanceof Sandbox ? [`--net=/proc/${network.#open?.target}/ns/net`] : [];
    if (network === 'private') namespaces.push('--net');
    if (systemd) namespaces.push('--cgroup');
    const shown = [CHECKOUT, ...(system && NODE_ELSEWHERE.length === 0 ? [NODE] : NODE_ELSEWHERE)];
    const script = [INIT, folder, system ? join(ROOTS, system) : '/', kind, systemd ? 'systemd' : 'shell', ...shown];
    const unshare = ['unshare', ...namespaces, '--pid', '--kill-child', 'bash', ...script];
    if (joined.length > 0) unshare.unshift('nsenter', ...joined);
    const options = { env: { ...ENVIRONMENT, MACHINE_POWERS } };
    const init = cgroup
      ? spawn('bash', [IN_CGROUP, cgroup, ...unshare], options)
      : spawn(unshare[0], unshare.slice(1), options);
    const ended = once(init, 'close').finally(() => rmdirSync(folder));
    const complaint = text(init.stderr);
    const ready = await Promise.race([once(init.stdout, 'data').then(() => true), ended.then(() => false)]);
    if (!ready) throw new Error(`Cannot make a throw-away root: ${await complaint}`);
    init.stdout.resume();

    const target = cgroup ? await vi.waitFor(() => systemdPid(cgroup), { timeout: 100_000 }) : init.pid;
    const enter = [
      'nsenter',
      `--target=${target}`,
      ...namespaces,
      ...joined,
      `--pid=/proc/${target}/ns/pid_for_children`,
      '--',
    ];
    // systemd can only tell which unit a process is in, or move it to a scope, if it is in its own part of the hierarchy.
    if (cgroup) enter.unshift('sh', '-c', 'echo $$ >"$0" && exec "$@"', join(cgroup, 'init.scope/cgroup.procs'));
    this.#open = { init, ended, enter, target };
    if (systemd) await vi.waitFor(() => this.sh('systemctl is-active multi-user.target'), { timeout: 100_000 });
  }

  /** Ends every process in it, and drops all that was written. */
  async close(): Promise<void> {
    const open = this.#open;
    this.#open = undefined;
    open?.init.stdin.end();
    await open?.ended;
  }

  /** Runs a program inside, whatever its exit code. */
  async exec(argv: readonly string[], stdin?: string | Uint8Array): Promise<Ran> {
    const { init, enter = [] } = this.#open ?? {};
    // Once it has ended, its pid may be that of a process on the real machine.
    if (!init || init.exitCode !== null || init.signalCode !== null) throw new Error('The sandbox is not open');
    const ran = await runProcess([...enter, ...WITHOUT_MACHINE_POWERS, ...argv], { env: ENVIRONMENT, stdin });
    return { code: ran.code, stdout: ran.stdout.toString(), stderr: ran.stderr.toString() };
  }

  /** Runs bash lines, whatever their exit code. */
  run(lines: string): Promise<Ran> {
    return this.exec(['bash', '-c', lines]);
  }

  /** Runs bash lines that must all succeed, and gives their output without its last newline. */
  async sh(lines: string): Promise<string> {
    return (await this.#checked(['bash', '-euo', 'pipefail', '-c', lines])).replace(/\n$/, '');
  }

  /** Leaves a program running until the sandbox closes, and waits until the line `ready` succeeds. */
  async start(line: string, ready = 'true'): Promise<void> {
    const log = await this.sh('mktemp /run/daemon.XXXXXX');
    await this.#checked(['bash', '-c', 'setsid bash -c "$0" </dev/null >"$1" 2>&1 &', line, log]);
    const check = async (): Promise<void> => {
      if ((await this.run(ready)).code !== 0) throw new Error(`${line}\nis not ready: ${await this.read(log)}`);
    };
    await vi.waitFor(check, { interval: 100, timeout: 100_000 });
  }

  /** Makes the folders above it too. */
  async write(path: string, content: string | Uint8Array, mode = '644'): Promise<void> {
    await this.#checked(
      ['sh', '-c', 'mkdir -p "$(dirname "$0")" && cat >"$0" && chmod "$1" "$0"', path, mode],
      content,
    );
  }

  read(path: string): Promise<string> {
    return this.#checked(['cat', path]);
  }

  async exists(path: string): Promise<boolean> {
    return (await this.exec(['test', '-e', path])).code === 0;
  }

  /** `salt-call --local` with these words. `result` is what the function returned, or the message if it failed. */
  async saltCall(...words: string[]): Promise<Ran & { result: unknown }> {
    const ran = await this.exec(['salt-call', '--local', '--out=json', '--retcode-passthrough', ...words]);
    return { ...ran, result: ran.stdout.startsWith('{') ? JSON.parse(ran.stdout).local : ran.stdout + ran.stderr };
  }

  /** The result of a function that must succeed. */
  async call<Result = unknown>(...words: string[]): Promise<Result> {
    const { code, stdout, stderr, result } = await this.saltCall(...words);
    if (code !== 0) throw new Error(`salt-call ${words.join(' ')} exited with ${code}:\n${stdout}${stderr}`);
    return result as Result;
  }

  /**
   * One state run. The results are in the order in which the states ran, failed ones included. Asserts that the states
   * that made a change have nothing left to do, unless `replan` is false, as for those that act on every run.
   */
  async apply(states: States, { test = false, replan = true } = {}): Promise<StateResult[]> {
    await this.write('/srv/salt/subject.sls', toSls(states));
    const results = await this.#applySubject(test);
    const acted = new Set(
      results.filter((state) => state.result === true && changed(state)).map(({ __id__ }) => __id__),
    );
    if (test || !replan || acted.size === 0) return results;
    const unsettled = (await this.#applySubject(true)).filter((state) => acted.has(state.__id__) && !state.result);
    expect(unsettled, 'not settled after it was applied').toEqual([]);
    return results;
  }

  /**
   * Asserts that a dry run predicts a change and makes none, that a real run makes it, and that a second changes
   * nothing. Files are watched; `probe` is a line that prints whatever else the dry run must leave alone.
   */
  async converge(states: States, { probe = '' } = {}): Promise<Record<'predicted' | 'applied', StateResult[]>> {
    await this.write('/srv/salt/subject.sls', toSls(states));
    const snapshot = async (): Promise<string> => (await this.run(`(${LIST_WRITTEN})\n${probe}`)).stdout;
    const before = await snapshot();
    const predicted = await this.#applySubject(true);
    expect(failures(predicted), 'failed in the dry run').toEqual([]);
    expect(await snapshot(), 'the dry run changed the machine').toBe(before);

    const applied = await this.#applySubject(false);
    expect(failures(applied), 'failed in the real run').toEqual([]);
    expect(applied.some(changed), `the real run changed nothing: ${JSON.stringify(applied)}`).toBe(true);
    const foreseen = new Set(predicted.filter(({ result }) => result === null).map(({ __id__ }) => __id__));
    const surprises = applied.filter((state) => changed(state) && !foreseen.has(state.__id__));
    expect(surprises, 'changed, though the dry run did not say so').toEqual([]);

    const again = await this.#applySubject(false);
    const unsettled = again.filter((state) => state.result !== true || changed(state));
    expect(unsettled, 'not settled in the second run').toEqual([]);
    return { predicted, applied };
  }

  async #applySubject(test: boolean): Promise<StateResult[]> {
    const { result, stderr } = await this.saltCall('state.apply', 'subject', ...(test ? ['test=True'] : []));
    if (typeof result !== 'object' || result === null || Array.isArray(result)) {
      throw new Error(`The states did not run: ${JSON.stringify(result)}\n${stderr}`);
    }
    return (Object.values(result) as StateResult[]).sort((a, b) => a.__run_num__ - b.__run_num__);
  }

  async #checked(argv: readonly string[], stdin?: string | Uint8Array): Promise<string> {
    const { code, stdout, stderr } = await this.exec(argv, stdin);
    if (code !== 0) throw new Error(`${argv.join(' ')}\nexited with ${code} in the sandbox:\n${stdout}${stderr}`);
    return stdout;
  }
}

/** A `describe` whose tests share one throw-away root, in order. It needs root and `programs`. */
export function describeInSandbox(
  title: string,
  { programs = [], ...options }: SandboxOptions & Pick<Needs, 'programs' | 'portableNode'>,
  body: (box: Sandbox) => void,
): void {
  const tools = ['unshare', 'nsenter', 'setpriv', 'ip'];
  if (options.systemd && !options.system) tools.push('/lib/systemd/systemd');
  describeNeeding(title, { ...options, root: true, programs: [...tools, ...programs] }, () => {
    const box = new Sandbox();
    beforeAll(() => box.open(options));
    afterAll(() => box.close());
    body(box);
  });
}
