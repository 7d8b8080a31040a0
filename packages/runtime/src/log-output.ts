import { appendFileSync, fstatSync } from 'node:fs';
import { messageOf } from '@brine/value';
import { makeFoldersAbove } from './fs.ts';
import { LOG_LEVELS, type LogLevel, type LogSink } from './log.ts';
import { isLogAddress, openSyslog, withSeverity } from './syslog.ts';

const REPEAT_WINDOW_MS = 60_000;
const MAX_WATCHED_LINES = 1000;
const MAX_LINE_LENGTH = 16_384;

function admits(threshold: string, level: LogLevel): boolean {
  const lowest = LOG_LEVELS.indexOf(threshold as LogLevel);
  return lowest !== -1 && LOG_LEVELS.indexOf(level) >= lowest;
}

/** Passes a line on once a minute at most, and then says how often it came. */
function collapseRepeats(sink: LogSink): LogSink & { flush(): void } {
  const repeats = new Map<string, { level: LogLevel; count: number }>();
  const flush = (): void => {
    for (const [message, seen] of repeats) {
      if (seen.count === 0) repeats.delete(message);
      else sink(seen.level, `${message} (repeated ${seen.count} ${seen.count === 1 ? 'time' : 'times'})`);
      seen.count = 0;
    }
  };
  setInterval(flush, REPEAT_WINDOW_MS).unref();
  const collapsing: LogSink = (level, message) => {
    const seen = repeats.get(message);
    if (seen) seen.count++;
    else {
      if (repeats.size < MAX_WATCHED_LINES) repeats.set(message, { level, count: 0 });
      sink(level, message);
    }
  };
  return Object.assign(collapsing, { flush });
}

/** A peer's text must not forge a line of the log, or drive the terminal that shows it. */
function printable(message: string): string {
  const escaped = message.replace(
    /(?![\n\t])\p{Cc}/gu,
    (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, '0')}`,
  );
  return escaped.replaceAll('\n', '\n    ');
}

/** systemd names the stream, as a child of the service may have been given another. */
function writesToJournal(): boolean {
  if (!process.env.JOURNAL_STREAM) return false;
  const { dev, ino } = fstatSync(2);
  return process.env.JOURNAL_STREAM === `${dev}:${ino}`;
}

export interface LogOutputOptions {
  /** The command's name. */
  program: string;
  consoleLevel: string;
  file?: { path: string; level: string } | undefined;
  format: 'text' | 'json';
}

/** Writes to standard error and to a file or syslog. The file is opened for each line, so that it can be rotated. */
export function openLog({ program, consoleLevel, file, format }: LogOutputOptions): LogSink {
  const appendToFile = (path: string, line: string): void => {
    try {
      makeFoldersAbove(path);
      appendFileSync(path, line, { mode: 0o600 });
    } catch (error) {
      // A full disk must not stop the daemon.
      complain('error', `Cannot write to the log file: ${messageOf(error)}`);
    }
  };
  const complain = collapseRepeats((_, message) => process.stderr.write(`${message}\n`));
  const syslog =
    file && isLogAddress(file.path)
      ? openSyslog(file.path, program, (problem) => complain('error', `Cannot log to ${file.path}: ${problem}`))
      : undefined;
  const toJournal = writesToJournal();
  const write = collapseRepeats((level, message) => {
    const time = new Date().toISOString();
    const json = format === 'json' ? `${JSON.stringify({ time, level, program, message })}\n` : undefined;
    const text = `[${level.toUpperCase().padEnd(8)}] ${printable(message)}\n`;
    if (admits(consoleLevel, level))
      process.stderr.write(toJournal ? withSeverity(level, json ?? text) : (json ?? text));
    if (!file || !admits(file.level, level)) return;
    if (syslog) syslog(level, json ?? text);
    else appendToFile(file.path, json ?? `${time} [${program}]${text}`);
  });
  process.once('exit', write.flush);
  return (level, message) => {
    if (admits(consoleLevel, level) || (file && admits(file.level, level)))
      write(level, message.slice(0, MAX_LINE_LENGTH));
  };
}
