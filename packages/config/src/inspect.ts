import { join } from 'node:path';
import { Dict, nearest, str } from '@brine/value';
import { ConfigError } from './errors.ts';
import type { OptionTable } from './kinds.ts';
import { Layers, readLayers } from './layers.ts';
import { MASTER_OPTIONS } from './master.ts';
import { MINION_OPTIONS } from './minion.ts';
import { REFUSED_OPTIONS } from './options/refused.ts';
import { screenOptions } from './unhonoured.ts';

export interface ConfigReport {
  /** Each stops the daemon from starting, or is something that it cannot serve. Like a warning, it begins with its file and line. */
  errors: { option: string; message: string }[];
  warnings: string[];
  /** Overrides that unset the options at fault, so that the rest can be loaded. */
  without: Dict;
  /** The options that are set, as they were written. */
  values: Dict;
  /** "FILE, line N" of one of them. */
  placeOf(name: string): string;
}

/** Any other name is the operator's own, for `config.get`, so only one that is very near an option is pointed out. */
function slipFor(name: string, table: OptionTable): string | undefined {
  if (Object.hasOwn(MASTER_OPTIONS, name) || Object.hasOwn(MINION_OPTIONS, name)) return undefined;
  if (Object.hasOwn(REFUSED_OPTIONS, name)) return undefined;
  const alike = (known: string): boolean => known[0] === name[0] && Math.abs(known.length - name.length) <= 1;
  return nearest(name, Object.keys(table).filter(alike));
}

/** Judges every option, where start-up stops at the first that is wrong. Throws if a file cannot be read at all. */
export function inspectConfig(role: 'master' | 'minion', configDir: string): ConfigReport {
  const table = role === 'master' ? MASTER_OPTIONS : MINION_OPTIONS;
  const options: OptionTable = table;
  const warnings: string[] = [];
  const layers = readLayers(join(configDir, role), table.default_include.default, new Dict(), warnings);
  const report: ConfigReport = {
    errors: [],
    warnings,
    without: new Dict(),
    values: layers.values,
    placeOf: (name) => layers.placeOf(name),
  };
  for (const [key, value] of layers.values) {
    const name = str(key);
    const placeOf = (): string => layers.placeOf(name);
    try {
      const { unserved, notices } = screenOptions(
        new Layers({ values: new Dict([[key, value]]), placeOf }),
        table,
        role,
      );
      const option = Object.hasOwn(options, name) ? options[name] : undefined;
      if (option) layers.read(name, option);
      report.errors.push(...unserved.map((message) => ({ option: name, message })));
      const meant = notices.length + unserved.length === 0 && slipFor(name, table);
      if (meant) notices.push(`There is no option '${name}'. Did you mean '${meant}'?`);
      report.warnings.push(...notices.map((notice) => `${placeOf()}: ${notice}`));
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      report.errors.push({ option: name, message: error.message });
      report.without.set(key, null);
    }
  }
  return report;
}
