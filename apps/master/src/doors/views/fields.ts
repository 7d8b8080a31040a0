// Turns data into text for a page. A browser's numbers and objects would lose large integers, `1.0` and the order of keys.
import { stripVTControlCharacters } from 'node:util';
import { durationOf, readResults } from '@brine/output/grouped';
import type { Field, Fields, StateRow } from '@brine/protocol/views';
import { isDict, str, truthy, type Value } from '@brine/value';
import { dumpYaml } from '@brine/value/yaml';

const MAX_CHARACTERS = 500_000;
/** What a field costs a browser beside its text, so that there are at most 5,000. */
const FIELD_CHARACTERS = 100;
const MAX_STATES = 5000;
const DAY_MS = 86_400_000;

const isNested = (value: Value): boolean => isDict(value) || Array.isArray(value);

export const shortened = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length)}…` : text;

/** `separator` goes between the items of a flat list. */
export function textOf(value: Value, separator = '\n'): string {
  if (value instanceof Uint8Array) return Buffer.from(value).toString();
  if (!isNested(value) || !truthy(value)) return str(value);
  if (Array.isArray(value) && !value.some(isNested)) return value.map((item) => textOf(item)).join(separator);
  return dumpYaml(value, { flowStyle: separator !== '\n' }).trimEnd();
}

/** Writes the text of one answer, and stops at what a page can hold. */
export class FieldWriter {
  cut = false;
  #room = MAX_CHARACTERS;

  text(value: Value): string {
    const whole = textOf(value);
    const room = Math.max(this.#room, FIELD_CHARACTERS);
    this.cut ||= whole.length > room;
    this.#room -= Math.min(whole.length, room);
    return stripVTControlCharacters(shortened(whole, room));
  }

  fields(value: Value, name = ''): Field[] {
    this.cut ||= this.#room <= 0;
    if (this.#room <= 0) return [];
    if (isDict(value) && value.size > 0)
      return [...value].flatMap(([key, item]) => this.fields(item, name ? `${name}:${str(key)}` : str(key)));
    this.#room -= FIELD_CHARACTERS + name.length;
    return [{ name: shortened(name, 1000), text: this.text(value) }];
  }

  changes(value: Value | undefined): Field[] {
    return value !== undefined && truthy(value) ? this.fields(value) : [];
  }

  /** `undefined` unless it is the result of a state run. */
  states(value: Value): StateRow[] | undefined {
    const states = readResults(value);
    if (!states?.length) return undefined;
    this.cut ||= states.length > MAX_STATES;
    // Of too many, those that did nothing are left out.
    const kept =
      states.length > MAX_STATES ? states.filter((state) => state.result !== true || truthy(state.changes)) : states;
    let first: number | undefined;
    let start = 0;
    return kept.slice(0, MAX_STATES).map((state) => {
      const { fields, result } = state;
      // A minion gives only the time of day, and none for a state that did not run.
      const began = Date.parse(`1970-01-01T${str(fields.get('start_time') ?? '')}Z`);
      if (!Number.isNaN(began)) {
        first ??= began;
        start = (began - first + DAY_MS) % DAY_MS;
      }
      return {
        fun: shortened(`${state.module}.${state.function}`, 200),
        id: shortened(state.id, 1000),
        name: shortened(state.name, 1000),
        sls: shortened(str(fields.get('__sls__') ?? ''), 200),
        result,
        comment: this.text(fields.get('comment') ?? ''),
        changes: this.changes(state.changes),
        start,
        duration: durationOf(state),
      };
    });
  }
}

export function fieldsOf(value: Value): Fields {
  const writer = new FieldWriter();
  const fields = writer.fields(value);
  return { fields, cut: writer.cut };
}
