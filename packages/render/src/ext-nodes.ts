import { type ProcessResult, runProcess } from '@brine/runtime';
import { ExecutionError } from '@brine/sdk';
import { splitWords } from '@brine/sdk/words';
import { Dict, isDict, messageOf, repr, str, type Value } from '@brine/value';

const TIME_LIMIT_SECONDS = 60;

async function classesIn({ stdout }: ProcessResult): Promise<Dict> {
  const { parseYaml } = await import('@brine/value/yaml');
  const node: Value = parseYaml(stdout.toString()) ?? new Dict();
  const classes = isDict(node) ? (node.get('classes') ?? []) : null;
  if (!isDict(node) || !(isDict(classes) || Array.isArray(classes)))
    throw new ExecutionError("it must be a mapping whose 'classes' are a list or a mapping");
  const names = (isDict(classes) ? [...classes.keys()] : classes).map(str);
  return new Dict(names.length > 0 ? [[str(node.get('environment') ?? 'base'), names]] : []);
}

/** The SLS names, by environment, that `master_tops` gives a minion. What the command prints goes to `log` alone. */
export async function askExtNodes(tops: Dict, id: string, log: (message: string) => void): Promise<Dict> {
  const command = tops.get('ext_nodes');
  if (typeof command !== 'string') return new Dict();
  if (id.startsWith('-')) throw new ExecutionError(`ext_nodes would take the id ${repr(id)} for an option`);
  const fail = (problem: string, details: string): never => {
    log(`ext_nodes, for ${id}: ${problem}: ${details}`);
    throw new ExecutionError(`ext_nodes: ${problem}. The log of the machine that runs it has the details.`);
  };
  const result = await runProcess([...splitWords(command), id], { timeoutSeconds: TIME_LIMIT_SECONDS });
  if (result.timedOut) fail(`the command did not finish in ${TIME_LIMIT_SECONDS} s`, result.stderr.toString());
  if (result.code !== 0) fail(`the command exited with ${result.code}`, result.stderr.toString());
  return classesIn(result).catch((error) => fail("the command's output cannot be used", messageOf(error)));
}
