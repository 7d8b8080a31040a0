import { defineFunction, ExecutionError, type ExecutionFunction, param, runChecked } from '@brine/sdk';
import { Dict, float, type Value } from '@brine/value';
import { requireProgram } from '../shared/commands/prerequisites.ts';

/** The bits of smartctl's exit code for its own failure. The higher ones report on the disk, whose table is then most wanted. */
const SMARTCTL_FAILED = 0b11;

const wordsOf = (line: string): string[] => line.trim().split(/\s+/);

/** Each figure's mean over all reports, by device. The processors' are under `sys`. */
function meansOf(output: string): Dict {
  const samples = new Map<string, { columns: string[]; rows: number[][] }>();
  for (const [, kind, heading = '', body = ''] of output.matchAll(/^(avg-cpu|Device):?(.*)\n((?:.+\n)*)/gm)) {
    for (const figures of body.split('\n').filter(Boolean).map(wordsOf)) {
      const name = kind === 'Device' ? (figures.shift() ?? '') : 'sys';
      const sample = samples.get(name) ?? { columns: wordsOf(heading), rows: [] };
      sample.rows.push(figures.map(Number));
      samples.set(name, sample);
    }
  }
  const mean = (rows: number[][], at: number): Value =>
    float(Number((rows.reduce((sum, row) => sum + (row[at] ?? 0), 0) / rows.length).toFixed(2)));
  return new Dict(
    Array.from(samples, ([name, { columns, rows }]) => [
      name,
      new Dict(columns.map((column, at) => [column, mean(rows, at)])),
    ]),
  );
}

function smartValue(words: string[]): Value {
  if (!words.every((word) => /^\d+$/.test(word))) return words.join(' ');
  return words.length === 1 ? Number(words[0]) : words.map(Number);
}

export const healthFunctions: Record<string, ExecutionFunction> = {
  iostat: defineFunction({
    doc: 'Returns the means of what `iostat -x` reports. As in Salt, the first report, which is since boot, counts too.',
    params: {
      interval: param.int('The seconds between reports.').default(1),
      count: param.int('The number of reports.').default(5),
      disks: param.commaList('Only these devices, and not the processors.').optional(),
    },
    async run({ interval, count, disks }, context) {
      const argv = [requireProgram('iostat'), disks ? '-xd' : '-x', String(interval), String(count), ...(disks ?? [])];
      return meansOf(`${await runChecked(context, argv)}\n`);
    },
  }),
  smart_attributes: defineFunction({
    doc: "Returns an ATA disk's SMART attributes, by number. It needs `smartctl`.",
    params: {
      dev: param.text('The device, with or without `/dev/`.'),
      attributes: param.commaList('Only these numbers.').optional(),
      values: param.commaList('Only these columns, such as `raw_value`.').optional(),
    },
    async run({ dev, attributes, values }, context) {
      const path = dev.startsWith('/dev/') ? dev : `/dev/${dev}`;
      const { code, stdout, stderr } = await context.exec([requireProgram('smartctl'), '--attributes', path]);
      const [, heading, body = ''] = /^ID#(.*)\n((?: *\d.*\n)*)/m.exec(stdout.toString()) ?? [];
      if (code & SMARTCTL_FAILED || heading === undefined) {
        throw new ExecutionError(`smartctl gave no table of attributes for ${path}:\n${`${stdout}${stderr}`.trim()}`);
      }
      const columns = wordsOf(heading.toLowerCase());
      const found = new Dict();
      for (const [id = '', ...words] of body.split('\n').filter(Boolean).map(wordsOf)) {
        if (attributes && !attributes.includes(id)) continue;
        // The last column may hold spaces.
        const cells = columns.map((column, at): [string, Value] => [
          column,
          smartValue(words.slice(at, at < columns.length - 1 ? at + 1 : undefined)),
        ]);
        found.set(Number(id), new Dict(cells.filter(([column]) => values?.includes(column) ?? true)));
      }
      return found;
    },
  }),
};
