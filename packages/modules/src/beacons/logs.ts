import { open } from 'node:fs/promises';
import { unlessMissing } from '@brine/runtime';
import { ArgumentError, type Beacon, param, runChecked } from '@brine/sdk';
import { isDict, type PlainRecord, str } from '@brine/value';
import { compileRegex } from '@brine/value/regex';
import { statOf } from '../shared/fs/paths.ts';
import { matchInTime, readSettings } from './settings.ts';

/** What is beyond it waits for the next look. */
const BYTES_PER_LOOK = 1024 * 1024;

/** Gives the whole lines that were added since the last call. A file that is new or cut is read from its start. */
function follow(path: string): () => Promise<string[]> {
  let place: { inode: number | undefined; offset: number } | undefined;
  return async () => {
    if (!place) {
      const stats = statOf(path);
      place = { inode: stats?.ino, offset: stats?.size ?? 0 };
    }
    const file = await unlessMissing(open(path));
    if (!file) return [];
    try {
      const { ino, size } = await file.stat();
      const position = ino === place.inode && size >= place.offset ? place.offset : 0;
      const { buffer, bytesRead } = await file.read({
        buffer: Buffer.alloc(Math.min(size - position, BYTES_PER_LOOK)),
        position,
      });
      const whole = buffer.lastIndexOf('\n') + 1 || (bytesRead === BYTES_PER_LOOK ? bytesRead : 0);
      place = { inode: ino, offset: position + whole };
      return buffer.toString('utf8', 0, whole).match(/[^\r\n]+/g) ?? [];
    } finally {
      await file.close();
    }
  };
}

export const log: Beacon = {
  open(settings, opening) {
    const params = { file: param.text('The log.'), tags: param.dict('Tags, each with a `regex`.') };
    const { file, tags } = readSettings(opening, 'the log beacon', params, settings);
    const patterns = Array.from(tags, ([tag, own]) => {
      const { regex } = readSettings(
        opening,
        `the tag ${str(tag)}`,
        { regex: param.text('What a line starts with.') },
        own,
      );
      return { tag: str(tag), pattern: compileRegex(regex) };
    });
    const newLines = follow(file);
    return {
      async poll() {
        const lines = await newLines();
        if (lines.length === 0) return [];
        return matchInTime(() =>
          lines.flatMap((raw) =>
            patterns
              .filter(({ pattern }) => pattern.match(raw))
              .map(({ tag }) => ({ tag, match: 'yes', raw, error: '' })),
          ),
        );
      },
    };
  },
};

const NUMERIC_FIELD = /^(PRIORITY|ERRNO|CODE_LINE|SYSLOG_(FACILITY|PID)|_[PUG]ID)$/;

export const journald: Beacon = {
  open(settings, opening) {
    const params = { services: param.dict('Tags, each with the fields that an entry must have.') };
    const watches = Array.from(
      readSettings(opening, 'the journald beacon', params, settings).services,
      ([tag, fields]) => {
        if (
          !isDict(fields) ||
          fields.size === 0 ||
          ![...fields.keys()].every((name) => /^[A-Z_\d]+$/.test(str(name)))
        ) {
          throw new ArgumentError(
            `The service ${str(tag)} needs a mapping of the journal's fields, such as SYSLOG_IDENTIFIER`,
          );
        }
        return { tag: str(tag), fields: Array.from(fields, ([name, value]) => [str(name), str(value)] as const) };
      },
    );
    if (watches.length === 0) throw new ArgumentError('The journald beacon needs a service');
    const matches = watches.flatMap(({ fields }) => ['+', ...fields.map((field) => field.join('='))]).slice(1);
    let start: string | undefined;
    return {
      async poll(context) {
        start ??= `--since=@${Date.now() / 1000}`;
        const output = await runChecked(context, [
          'journalctl',
          '--quiet',
          '--all',
          '--output=json',
          start,
          ...matches,
        ]);
        const entries: Record<string, string>[] = (output.match(/^\{.*/gm) ?? []).map((line) => JSON.parse(line));
        if (entries.length > 0) start = `--after-cursor=${entries.at(-1)?.__CURSOR}`;
        return entries.flatMap((entry): PlainRecord[] => {
          const typed = Object.entries(entry).map(([name, value]) => [
            name,
            NUMERIC_FIELD.test(name) && /^\d+$/.test(value) ? Number(value) : value,
          ]);
          const met = watches.filter(({ fields }) => fields.every(([name, value]) => entry[name] === value));
          return met.map(({ tag }) => ({ ...Object.fromEntries(typed), tag }));
        });
      },
    };
  },
};
