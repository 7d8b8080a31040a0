import { isLogAddress, LOG_LEVELS, syslogFlags } from '@brine/runtime';
import { flag, kind, listOf, oneOf, option, optional, orNone, path, text, unlisted } from '../kinds.ts';
import { ENGINE_OPTIONS } from './engines.ts';

/** The name of the main configuration file, and of the folders that hold that daemon's files. */
export type Role = 'master' | 'minion' | 'proxy';

const logLevel = oneOf([...LOG_LEVELS, 'quiet'], { all: 'trace', garbage: 'trace', profile: 'debug', warn: 'warning' });

const logFile = kind('a path, or an address such as file:///dev/log or udp://HOST:514/LOG_DAEMON', (value) =>
  typeof value === 'string' && isLogAddress(value) ? syslogFlags(value) && value : path.read(value),
);

export const pathOptions = (role: Role) => ({
  pidfile: option(path, `/var/run/salt-${role}.pid`, "The file that holds the daemon's process id."),
  pki_dir: option(path, `/etc/salt/pki/${role}`, 'The folder of keys.'),
  cachedir: option(path, `/var/cache/salt/${role}`, 'The folder of what can be rebuilt. It is safe to delete.'),
  sock_dir: option(path, `/var/run/salt/${role}`, 'The folder of Unix sockets.'),
  data_dir: unlisted(option(path, `/var/lib/salt/${role}`, 'The folder of what must not be lost: jobs and results.')),
  log_file: option(logFile, `/var/log/salt/${role}`, 'The log: a file, or an address of syslog.'),
  default_include: option(listOf(path), [`${role}.d/*.conf`], 'Files read after the main one.'),
});

export const PROCESS_OPTIONS = {
  ...ENGINE_OPTIONS,
  include: optional(listOf(path), 'Further files or globs to read, relative to the file that names them.'),
  root_dir: option(path, '/', "A prefix for the daemon's own files and folders, but not for the roots."),
  user: optional(text, 'The account that the daemon switches to. Otherwise it stays the one that started it.'),
  ipv6: option(orNone(flag), null, 'Whether to use IPv6.'),
  log_dir: optional(path, 'The folder of `log_file`, unless that is an absolute path.'),
  log_level: option(logLevel, 'warning', 'The least severe messages shown on the terminal.'),
  log_level_logfile: option(
    orNone(logLevel),
    null,
    'The least severe messages written to the log file. It follows `log_level` unless set.',
  ),
  log_format: unlisted(option(oneOf(['text', 'json']), 'text', 'Whether log lines are text or JSON.')),
};
