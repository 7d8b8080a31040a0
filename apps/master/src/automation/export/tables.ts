// The rows that each of Salt's SQL returners writes.

import type { Exported } from '@brine/cache';
import type { EXPORT_DATABASES } from '@brine/config';
import { Dict, dict, isDict, isFloat, str, toNumber, type Value } from '@brine/value';
import { dumpJson } from '@brine/value/json';

export type Database = (typeof EXPORT_DATABASES)[number];
export type Cell = string | boolean | Date;

export interface TableRow {
  table: 'jids' | 'salt_returns' | 'salt_events';
  cells: Record<string, Cell>;
  /** The columns that tell it from every other row. */
  identity: string[];
}

/** PostgreSQL holds neither a NUL nor half a surrogate pair. */
const storable = (text: string): string => text.replace(/[\0\p{Cs}]/gu, '\ufffd');

/** Without what JSON has no form for: bytes, and numbers that are not finite. */
function asJsonData(value: Value): Value {
  if (typeof value === 'string') return storable(value);
  if (value instanceof Uint8Array) return storable(Buffer.from(value).toString());
  if (isFloat(value) && !Number.isFinite(toNumber(value))) return str(value);
  if (Array.isArray(value)) return value.map(asJsonData);
  return isDict(value) ? new Dict(Array.from(value, ([key, item]) => [asJsonData(key), asJsonData(item)])) : value;
}

const json = (value: Value | undefined): string => dumpJson(asJsonData(value ?? null), { fallback: str });
const textOf = (value: Value | undefined): string => storable(str(value ?? null));
/** The JSON beside such a column has the whole text, or the job's history has. */
const clipped = (text: string, width: number): string => [...text].slice(0, width).join('');
const functionOf = (data: Dict): string => [data.get('fun')].flat().map(textOf).join(',');

function jobCells(database: Database, { name: jid, data, at }: Exported): TableRow['cells'] {
  if (database !== 'postgres_local_cache') return { jid, load: json(data) };
  const texts = ['tgt_type', 'cmd', 'tgt', 'kwargs', 'ret', 'fun'].map((field) => [field, textOf(data.get(field))]);
  const username = textOf(data.get('user'));
  return { jid, started: new Date(at), username, arg: json(data.get('arg')), ...Object.fromEntries(texts) };
}

function resultCells(database: Database, { name: jid, data, at }: Exported): TableRow['cells'] {
  const [id, fun, value] = [textOf(data.get('id')), functionOf(data), data.get('return') ?? null];
  const success = data.get('success') === true;
  if (database === 'postgres_local_cache') {
    const returned = dict({ return: str(value), retcode: data.get('retcode'), success });
    return { jid, id, fun, return: json(returned), success, added: new Date(at) };
  }
  return {
    jid,
    id,
    fun: clipped(fun, 50),
    return: json(value),
    success: String(database === 'mysql' ? Number(success) : success),
    full_ret: json(data),
    alter_time: new Date(at),
  };
}

export function rowOf(database: Database, entry: Exported): TableRow {
  const { kind, name, data, at, master } = entry;
  if (kind === 'job') return { table: 'jids', cells: jobCells(database, entry), identity: ['jid'] };
  if (kind === 'result') return { table: 'salt_returns', cells: resultCells(database, entry), identity: ['jid', 'id'] };
  const cells = { tag: clipped(storable(name), 255), data: json(data), master_id: master, alter_time: new Date(at) };
  return { table: 'salt_events', cells, identity: ['tag', 'alter_time', 'data'] };
}

const MAX_KEPT_FIELD = 256;

/** For a row that the database will not take whole. The word is the one that Salt puts in an event that is too large. */
export function trimmed(entry: Exported): Exported {
  const kept = (value: Value): Value => (json(value).length > MAX_KEPT_FIELD ? 'VALUE_TRIMMED' : value);
  return { ...entry, data: new Dict(Array.from(entry.data, ([field, value]) => [field, kept(value)])) };
}
