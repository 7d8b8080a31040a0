import type { ChildProcess } from 'node:child_process';
import type { LogLevel, LogSink } from './log.ts';
import { startShell } from './shell.ts';

const FACILITIES = /^(auth|authpriv|cron|daemon|ftp|kern|lpr|mail|news|syslog|user|uucp|local[0-7])$/;
const SEVERITIES: Record<LogLevel, number> = { critical: 2, error: 3, warning: 4, info: 6, debug: 7, trace: 7 };
const MAX_UNSENT_BYTES = 2 ** 20;
/** It outlives the signal that stops the daemon, so that the last lines arrive, and ends with its input. */
const LOGGER = 'trap "" TERM INT HUP; exec logger "$@"';

/** Whether a `log_file` is meant as an address, and not as a path. */
export const isLogAddress = (text: string): boolean => /^\w+:\/\//.test(text);

/** The flags of `logger` for one of Salt's addresses, such as `udp://HOST:514/LOG_DAEMON`. `undefined` if it is none. */
export function syslogFlags(address: string): string[] | undefined {
  if (!URL.canParse(address)) return undefined;
  const { protocol, hostname, port, pathname } = new URL(address);
  const [, path = '', named = 'user'] = /^(.*?)(?:\/LOG_(\w+))?\/?$/i.exec(pathname) ?? [];
  const facility = named.toLowerCase();
  if (!FACILITIES.test(facility)) return undefined;
  const priority = `--priority=${facility}.info`;
  if (protocol === 'file:') return path && !hostname ? [priority, `--socket=${path}`] : undefined;
  if (path || !hostname || (protocol !== 'udp:' && protocol !== 'tcp:')) return undefined;
  const server = hostname.replace(/^\[|\]$/g, '');
  return [priority, `--${protocol.slice(0, -1)}`, `--server=${server}`, `--port=${port || 514}`];
}

/** Puts the severity before each line, in the form that `logger` and systemd's journal read. */
export const withSeverity = (level: LogLevel, lines: string): string =>
  lines.replace(/[^\n]+/g, (line) => `<${SEVERITIES[level]}>${line}`);

/** Through `logger`, since Node has no datagram sockets in the file system. It is started for the first line. */
export function openSyslog(address: string, program: string, complain: (problem: string) => void): LogSink {
  const flags = [...(syslogFlags(address) ?? []), `--tag=${program}`, `--id=${process.pid}`];
  let logger: ChildProcess | undefined;
  return (level, lines) => {
    logger ??= startShell(LOGGER, ['logger', ...flags, '--prio-prefix', '--socket-errors=on', '--size=20000']).on(
      'close',
      (code) => {
        logger = undefined;
        complain(code === 127 ? 'the program logger, of util-linux, is missing' : 'it cannot be reached');
      },
    );
    if ((logger.stdin?.writableLength ?? 0) > MAX_UNSENT_BYTES) complain('it does not keep up, so lines are dropped');
    else logger.stdin?.write(withSeverity(level, lines));
  };
}
