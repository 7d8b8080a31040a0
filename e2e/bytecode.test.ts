import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';

const SALT_CALL = fileURLToPath(new URL('../apps/minion/bin/salt-call.js', import.meta.url));

/** Runs a command with some facts of `process` changed. The last line says whether it read any bytecode. */
function runAs(facts: object) {
  const script = `
    const fs = require('node:fs');
    const read = fs.readFileSync;
    let used = false;
    fs.readFileSync = (path, ...rest) => {
      used ||= String(path).endsWith('.bytecode');
      return read(path, ...rest);
    };
    for (const [name, value] of Object.entries(${JSON.stringify(facts)})) Object.defineProperty(process, name, { value });
    process.on('exit', () => fs.writeSync(1, 'bytecode: ' + used));
    process.argv = ['node', 'salt-call', '--version'];
    require(${JSON.stringify(SALT_CALL)});`;
  return execFileSync(process.execPath, ['-e', script], { encoding: 'utf8' });
}

it('uses saved bytecode only on the platform and architecture that built it', () => {
  expect(runAs({})).toMatch(/^salt-call .*bytecode: true$/s);
  expect(runAs({ platform: 'sunos' })).toMatch(/^salt-call .*bytecode: false$/s);
  expect(runAs({ arch: 'riscv64' })).toMatch(/^salt-call .*bytecode: false$/s);
});
