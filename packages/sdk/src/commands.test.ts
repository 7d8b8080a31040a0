import { MASK, runProcess, Secrets } from '@brine/runtime';
import { expect, it } from 'vitest';
import { runChecked } from './commands.ts';
import { ExecutionError } from './errors.ts';

const secrets = new Secrets();
secrets.add('Qm93xLp2vT');
const sh = (script, options?) => runChecked({ exec: runProcess, secrets }, ['sh', '-c', script], options);

it('gives the standard output of a program that succeeds', async () => {
  expect(await sh('echo out; echo err >&2')).toBe('out\n');
});

it.each([
  ['echo out; echo err >&2; exit 3', 'exited with 3: err'],
  ['echo out; exit 3', 'exited with 3: out'],
  ['exit 3', 'exited with 3'],
])('says how %j failed', async (script, ending) => {
  await expect(sh(script)).rejects.toEqual(new ExecutionError(`'sh -c ${script}' ${ending}`));
});

it('says that a program ran out of time', async () => {
  await expect(sh('exec sleep 60', { timeoutSeconds: 0.05 })).rejects.toThrow('did not finish in 0.05 s');
});

it('masks secrets in the command and in its output', async () => {
  await expect(sh('echo Qm93xLp2vT; false')).rejects.toThrow(`'sh -c echo ${MASK}; false' exited with 1: ${MASK}`);
});
