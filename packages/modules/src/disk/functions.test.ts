import { chmodSync, readFileSync } from 'node:fs';
import { toJs } from '@brine/value';
import { afterEach, expect, test, vi } from 'vitest';
import { testContext } from '../testing/context.ts';

const SMART = `=== START OF READ SMART DATA SECTION ===
ID# ATTRIBUTE_NAME          FLAG     VALUE WORST THRESH TYPE      UPDATED  WHEN_FAILED RAW_VALUE
  5 Reallocated_Sector_Ct   0x0033   001   001   010    Pre-fail  Always   FAILING_NOW 4088
194 Temperature_Celsius     0x0022   036   050   000    Old_age   Always       -       36 (Min/Max 18/50)
`;
const report = (figure: string) =>
  `avg-cpu:  %user   %idle\n           ${figure}   90.00\n\nDevice            r/s  %util\nvda              ${figure}   1.00\n\n\n`;

/** With a model-written stand-in for the program, which notes its arguments. */
function withProgram(name: string, output: string, code = 0) {
  const { context, root } = testContext({
    files: { output, [name]: `#!/bin/sh\ncd "\${0%/*}"; echo "$@" >>calls; cat output; exit ${code}` },
  });
  chmodSync(`${root}/${name}`, 0o755);
  vi.stubEnv('PATH', `${root}:${process.env.PATH}`);
  return {
    call: async (...args) => toJs(await context.call(...args)),
    calls: () => readFileSync(`${root}/calls`, 'utf8'),
  };
}

afterEach(() => vi.unstubAllEnvs());

test('disk.iostat gives the mean of each figure', async () => {
  const { call } = withProgram('iostat', `Linux\n\n${report('1.00')}${report('2.50')}`);
  expect(await call('disk.iostat', [1, 2])).toEqual({
    sys: { '%user': 1.75, '%idle': 90 },
    vda: { 'r/s': 1.75, '%util': 1 },
  });
});

test('disk.smart_attributes reads the table of a failing disk too', async () => {
  const { call } = withProgram('smartctl', SMART, 16);
  expect(await call('disk.smart_attributes', ['sda'])).toMatchObject({
    5: { attribute_name: 'Reallocated_Sector_Ct', value: 1, when_failed: 'FAILING_NOW', raw_value: 4088 },
    194: { raw_value: '36 (Min/Max 18/50)' },
  });
  expect(await call('disk.smart_attributes', ['sda', [5], ['thresh']])).toEqual({ 5: { thresh: 10 } });
});

test('disk.tune sets, and reads back', async () => {
  const { call, calls } = withProgram('blockdev', '0\n1024\n');
  const settings = { 'read-ahead': 1024, 'read-write': true };
  expect(await call('disk.tune', ['/dev/no-such-disk'], settings)).toEqual({ getro: '0', getra: '1024' });
  expect(calls()).toBe('--setra 1024 --setrw /dev/no-such-disk\n--getro --getra /dev/no-such-disk\n');
});
