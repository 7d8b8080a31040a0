import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { existsSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { MasterSettings } from '@brine/config';
import { hashBytes, makePrivateFolder } from '@brine/runtime';
import { expandPath, type Host } from '../roster/host.ts';

/**
 * Answers ssh's prompts, from its environment. The ssh for a jump host is another process, which must not be given the
 * password of the host behind it. No question about a host key is answered.
 */
const ASKPASS = `#!/bin/sh
case $1 in
  *'(yes/no'*) exit 1 ;;
  'Enter passphrase'*) answer=$BRINE_SSH_PASSPHRASE ;;
  *[Pp]assword*) [ "$PPID" = "$BRINE_SSH_PID" ] && answer=$BRINE_SSH_PASSWORD ;;
esac
[ -n "$answer" ] && printf '%s\\n' "$answer"
`;

function askpass(cachedir: string): string {
  const folder = join(cachedir, 'ssh');
  const path = join(folder, `askpass-${hashBytes(ASKPASS).slice(0, 8)}`);
  if (existsSync(path)) return path;
  makePrivateFolder(folder);
  writeFileSync(`${path}.${process.pid}`, ASKPASS, { mode: 0o700 });
  renameSync(`${path}.${process.pid}`, path);
  return path;
}

/** Of two values for an option ssh takes the first, so the operator's come before ours. */
function argumentsFor(host: Host, settings: MasterSettings, tty: boolean): string[] {
  const options = [
    ...host.sshOptions,
    (settings.ignore_host_keys || settings.no_host_keys) && 'StrictHostKeyChecking=no',
    settings.no_host_keys && 'UserKnownHostsFile=/dev/null',
    host.identitiesOnly && 'IdentitiesOnly=yes',
    host.password || host.passphrase ? 'NumberOfPasswordPrompts=1' : 'BatchMode=yes',
    host.passphrase && !host.password && 'PreferredAuthentications=gssapi-with-mic,hostbased,publickey',
    `ConnectTimeout=${host.timeoutSeconds}`,
    settings.ssh_keepalive && `ServerAliveInterval=${settings.ssh_keepalive_interval}`,
    settings.ssh_keepalive && `ServerAliveCountMax=${settings.ssh_keepalive_count_max}`,
    'RemoteCommand=none',
    (settings.no_host_keys || tty) && 'LogLevel=ERROR',
  ];
  const flags = {
    '-F': settings.ssh_config_file && expandPath(settings.ssh_config_file),
    '-l': host.user,
    '-p': host.port,
    '-i': host.key,
  };
  return [
    tty ? '-tt' : '-T',
    ...Object.entries(flags).flatMap(([flag, value]) => (value ? [flag, value] : [])),
    ...host.forwards.flatMap((forward) => ['-R', forward]),
    ...options.flatMap((option) => (option ? ['-o', option] : [])),
  ];
}

/** Starts the system's ssh, in a session of its own, where it has no terminal to ask questions on. */
export function startSsh(
  host: Host,
  settings: MasterSettings,
  command: string,
  tty = false,
): ChildProcessWithoutNullStreams {
  const argv = [...argumentsFor(host, settings, tty), '--', host.address, command];
  const secrets = (host.password || host.passphrase) && {
    SSH_ASKPASS: askpass(settings.cachedir),
    SSH_ASKPASS_REQUIRE: 'force',
    BRINE_SSH_PASSWORD: host.password,
    BRINE_SSH_PASSPHRASE: host.passphrase,
  };
  const env = { ...process.env, SSH_ASKPASS_REQUIRE: 'never', ...secrets };
  const ssh = spawn('/bin/sh', ['-c', 'export BRINE_SSH_PID=$$; exec ssh "$@"', 'salt-ssh', ...argv], {
    env,
    detached: true,
  });
  // Whoever waits for the process learns why it takes no more input.
  ssh.stdin.on('error', () => {});
  return ssh;
}
