// The shell's part on a host. It passes through the login shell, which may be csh or fish, and so has no line break,
// backslash or exclamation mark.
import { quoteWord } from '@brine/runtime';
import type { Host } from '../roster/host.ts';
import type { Payload } from '../runtime/agent-archive.ts';

export interface StartOptions {
  /** The agent's build, and the number of names in its folder. */
  build: { id: string; names: number };
  wipe: boolean;
  /** Stops for steps even if the agent is there. */
  pause: boolean;
}

function sudoFor({ sudo }: Host, marker: string): string {
  if (!sudo) return '';
  const user = sudo.user ? `-u ${quoteWord(sudo.user)}` : '';
  return `sudo -H ${sudo.password ? `-S -p ${marker}-sudo` : '-n'} ${user} --`;
}

/**
 * Gives a command a controlling terminal, which is all that sudo's `requiretty` asks for. Its input and output stay the
 * connection's pipes, where one from ssh would mix the log into the protocol. Without `script`, sudo says what it lacks.
 */
function withTerminal(command: string): string {
  const inner = quoteWord(`SHELL=$login_shell exec ${command} <&3 >&4 2>&5 3<&- 4>&- 5>&-`);
  const variables = 'dir=$dir agent=$agent login_shell=$SHELL SHELL=/bin/sh';
  const script = `${variables} script -qec ${inner} /dev/null 3<&0 4>&1 5>&2 </dev/null >/dev/null`;
  return `if command -v script >/dev/null; then ${script}; else ${command}; fi`;
}

/**
 * Starts the agent. If that is not there, it first reports `missing`, and runs the lines that it is sent until an empty
 * one. The names are counted because /var/tmp is cleaned of files that are not read.
 */
export function startCommand(host: Host, marker: string, { build, wipe, pause }: StartOptions): string {
  const path = host.path
    ?.split('$PATH')
    .map((part) => quoteWord(part))
    .join('"$PATH"');
  const agent = `${sudoFor(host, marker)} "$agent.node" "$agent/agent.js" ${marker} "$dir" ${host.umask ?? 'keep'}`;
  const command = wipe ? `${agent} wipe` : agent;
  const lines = [
    path && `export PATH=${path}`,
    `dir=${host.thinDir ? quoteWord(host.thinDir) : '/var/tmp/.brine-$(id -u)'}`,
    `agent=$dir/agent-${build.id}`,
    `say() { echo; echo "${marker} $*"; }`,
    'fail() { echo "$*" >&2; exit 1; }',
    '[ -d "$dir" ] || (umask 022; mkdir -p "$dir") || exit 1',
    'case $(ls -ld "$dir") in d????-??-*) [ -O "$dir" ];; *) false;; esac || ' +
      'fail "$dir must be a folder that belongs to the login user, and that no other can write. Remove it, or set thin_dir."',
    wipe && `trap 'rm -rf "$dir"/agent-* "$dir"/node-*; rmdir "$dir" 2>/dev/null' EXIT`,
    `whole() { set -- "$agent"/*; [ $# = ${build.names} ]; }`,
    `${pause ? 'false' : 'whole && [ -x "$agent.node" ]'} || ` +
      '{ say missing; while read -r step || exit 1; [ -n "$step" ]; do eval "$step"; done; }',
    host.tty && host.sudo ? withTerminal(command) : `${wipe ? '' : 'exec '}${command}`,
  ];
  return `/bin/sh -c ${quoteWord(lines.filter(Boolean).join('; '))}`;
}

/** Takes a file in as `$new/file`, in a folder that `then` may use. The step runs in a subshell, and ends all if it fails. */
function receiving({ size, hash }: Payload, then: string): string {
  return [
    '(umask 022; new=$(mktemp -d "$dir/new.XXXXXX") || exit 1',
    `trap 'rm -rf "$new"' EXIT`,
    `head -c ${size} >"$new/file" && sum=$(sha256sum <"$new/file") || exit 1`,
    `[ "\${sum%% *}" = ${hash} ] || fail "A file was damaged on its way to the host"`,
    `${then}) || exit 1`,
    'say done',
  ].join('; ');
}

/** `read` takes no more than its line, so a file can follow a step at once. */
export const STEPS = {
  /** Reports whether a run has been here before, the platform, and the version of the host's own Node. */
  probe: [
    'set -- "$dir"/agent-*.node; [ -h "$1" ] && seen=seen || seen=new',
    'case $(ldd /bin/sh 2>&1) in *musl*) libc=musl;; *) libc=glibc;; esac',
    'own=$(command -v node || command -v nodejs)',
    'say $seen $(uname -sm) $libc $([ -n "$own" ] && "$own" --version 2>/dev/null)',
  ].join('; '),

  hasNode: (hash: string): string => `[ -x "$dir/node-${hash}" ] && say yes || say no`,

  node: (node: Payload): string =>
    receiving(
      node,
      `gzip -dc <"$new/file" >"$new/node" && chmod 755 "$new/node" && mv -f "$new/node" "$dir/node-${node.hash}"`,
    ),

  /** Reports why it does not run, if it does not. */
  tryNode: (hash: string): string => `why=$("$dir/node-${hash}" --version 2>&1) && say runs || say fails $why`,

  hasAgent: '[ -d "$agent" ] && { whole || rm -rf "$agent"; }; whole && say yes || say no',

  /** Another run may put it there at the same time. */
  agent: (agent: Payload): string =>
    receiving(
      agent,
      'mkdir "$new/agent" && tar -xzof "$new/file" -C "$new/agent" && chmod -R u+w,go-w,a+rX "$new/agent" && ' +
        '{ mv -T "$new/agent" "$agent" 2>/dev/null || whole; }',
    ),

  /** Links the agent to its Node, and drops what other releases left over a month ago. */
  finish: (nodeHash: string | undefined): string =>
    [
      `ln -sf ${nodeHash ? `node-${nodeHash}` : '"$own"'} "$agent.node" || [ -x "$agent.node" ] || exit 1`,
      `find "$dir" -maxdepth 1 -ctime +30 '(' -name 'agent-*' -o -name 'node-*' -o -name 'new.*' ')' ` +
        `! -path "$agent*" ! -name node-${nodeHash} -exec rm -rf {} +`,
      'say done',
    ].join('; '),

  preFlight: (script: Payload, args: string[]): string =>
    receiving(
      script,
      `/bin/sh "$new/file" ${args.map((arg) => quoteWord(arg)).join(' ')} </dev/null >&2 || fail "ssh_pre_flight ended with $?"`,
    ),

  /** A line of its own, also in a file that lacks its last line break. */
  addKey: (publicKey: string): string =>
    `(umask 077; mkdir -p ~/.ssh && cd ~/.ssh && { grep -qsF ${quoteWord(publicKey.split(' ', 2).join(' '))} authorized_keys || ` +
    `{ [ -z "$(tail -c 1 authorized_keys 2>/dev/null)" ] || echo; echo ${quoteWord(publicKey)}; } >>authorized_keys; }) || exit 1; say done`,
};
