import { deepCopy, type Pieces, type Value } from '@brine/value';
import { dumpYamlPieces } from '@brine/value/yaml/dump';
import type { OutputOptions } from './options.ts';

/** YAML escapes every control character itself. The copy keeps data that is shared in memory from getting anchors. */
export function yaml(data: Value, options: OutputOptions): Pieces {
  const indent = typeof options.indent === 'number' ? options.indent : 2;
  return dumpYamlPieces(deepCopy(data), { flowStyle: indent < 0, indent });
}
