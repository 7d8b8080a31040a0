import { arch, release, type } from 'node:os';
import { resolve } from 'node:path';
import { type ConfigRequest, resolveConfigDir } from '@brine/config';
import { BRINE_VERSION, isLogAddress, type LogSink, openLog, SALT_VERSION } from '@brine/runtime';
import { dict, type PlainRecord } from '@brine/value';
import { type Command, Finished, type Flags, type Given, readCommandLine } from './flags.ts';

export const COMMON_FLAGS = {
  help: { names: '-h --help', doc: 'Show this help.' },
  version: { names: '--version', doc: 'Show the version.' },
  versions_report: { names: '-V --versions-report', doc: 'Show the versions that a bug report needs.' },
  config_dir: {
    names: '-c --config-dir DIR',
    doc: 'The configuration folder. Default: SALT_CONFIG_DIR, or /etc/salt.',
  },
  saltfile: { names: '--saltfile FILE', doc: 'A file of default flags. Default: ./Saltfile.' },
  log_level: { names: '-l --log-level LEVEL', doc: 'quiet, critical, error, warning, info, debug or trace.' },
  log_file: { names: '--log-file FILE', doc: 'The log file.' },
  log_level_logfile: { names: '--log-file-level LEVEL', doc: 'The level for the log file.' },
  log_format: { names: '--log-format FORMAT', doc: 'text or json.' },
  hard_crash: { names: '--hard-crash', doc: 'No effect: an unexpected error always comes with its stack.' },
} as const;

type CommonFlags = Record<keyof typeof COMMON_FLAGS, { names: string; doc: string }>;

function versionsReport(): string {
  const sections = {
    'Brine Version': { Brine: BRINE_VERSION, 'Follows Salt': SALT_VERSION },
    'Runtime Versions': { Node: process.versions.node, V8: process.versions.v8, OpenSSL: process.versions.openssl },
    'System Versions': { system: type(), release: release(), machine: arch() },
  };
  const rows = (section: object): string[] =>
    Object.entries(section).map(([name, value]) => `${name.padStart(14)}: ${value}`);
  return Object.entries(sections)
    .map(([title, section]) => [`${title}:`, ...rows(section)].join('\n'))
    .join('\n\n');
}

/** Reads this process's command line, and answers the flags that ask only for a version. */
export function readFlags<F extends Flags & CommonFlags>(
  command: Command<F>,
): { given: Given<F>; positionals: string[] } {
  const line = readCommandLine(command, process.argv.slice(2));
  if (line.given.version) throw new Finished(`${command.name} ${SALT_VERSION} (Brine ${BRINE_VERSION})`);
  if (line.given.versions_report) throw new Finished(versionsReport());
  return line;
}

/** `overrides` are the options that the command's own flags set. */
export function configRequest(given: Given<typeof COMMON_FLAGS>, overrides: PlainRecord = {}): ConfigRequest {
  const { log_level, log_level_logfile, log_format } = given;
  const log_file = given.log_file && (isLogAddress(given.log_file) ? given.log_file : resolve(given.log_file));
  return {
    configDir: resolveConfigDir(given.config_dir),
    overrides: dict({ log_level, log_level_logfile, log_format, log_file, ...overrides }),
  };
}

export interface LogSettings {
  log_level: string;
  log_level_logfile: string | null;
  log_file: string;
  log_format: 'text' | 'json';
}

export function openLogFor(program: string, settings: LogSettings, toFile: boolean): LogSink {
  const file = { path: settings.log_file, level: settings.log_level_logfile ?? settings.log_level };
  return openLog({
    program,
    consoleLevel: settings.log_level,
    format: settings.log_format,
    file: toFile ? file : undefined,
  });
}
