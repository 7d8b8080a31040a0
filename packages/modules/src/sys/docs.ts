import { describe } from '@brine/sdk';
import { FUNCTION_EXAMPLES } from './function-examples.ts';
import { STATE_EXAMPLES } from './state-examples.ts';

type Declared = Parameters<typeof describe>[0];

function withExample(declared: Declared, lines: string[]): string {
  return `${describe(declared)}\n\nExample:\n\n${lines.map((line) => `    ${line}`).join('\n')}`;
}

/** The text of an execution function in `sys.doc` and the reference. */
export function functionDoc(name: string, declared: Declared): string {
  const args = FUNCTION_EXAMPLES[name];
  if (args === undefined) return describe(declared);
  return withExample(declared, [`salt web1 ${name} ${args}`.trimEnd()]);
}

/** The text of a state function in `sys.state_doc` and the reference. */
export function stateDoc(name: string, declared: Declared): string {
  const example = STATE_EXAMPLES[name];
  if (!example) return describe(declared);
  const [id, ...args] = example;
  const call = args.length > 0 ? `  ${name}:` : `  ${name}`;
  return withExample(declared, [`${id}:`, call, ...args.map((argument) => `    - ${argument}`)]);
}
