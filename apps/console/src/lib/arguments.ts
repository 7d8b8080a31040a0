// Between the fields of the form for a function, and the arguments of a request.
import type { Argument, Declaration } from '@brine/protocol/views';

const MASK = '**********';
const KEYWORD = /^[A-Za-z_][\w.-]*=(?!=)/;

export interface Filled {
  /** By the name of the parameter. */
  values: Record<string, string>;
  /** Further arguments, one a line, as on a command line. */
  lines: string;
}

type Param = Declaration['params'][number];

/** In order, as far as arguments may be given by position. */
function byPosition(params: Param[]): Param[] {
  const rest = params.findIndex(({ role }) => role === 'rest');
  return params.slice(0, rest === -1 ? undefined : rest).filter(({ role }) => role !== 'keywords');
}

/** Whether a command line would read it as this very text. */
const isPlain = (text: string): boolean =>
  /^[A-Za-z/][\w./, -]*$/.test(text) && !/^(true|false|yes|no|on|off|none|null)$| $/i.test(text);

function parsed(text: string): unknown {
  try {
    const value = JSON.parse(text);
    // A number such as 1.10, or one too large to hold, must not change on its way.
    return typeof value === 'number' && String(value) !== text ? text : value;
  } catch {
    return text;
  }
}

/** Whether what is typed goes as it is, so that a command with a `#` or a `: ` in it is not read as YAML. */
function takesText({ type }: Param, typed: string): boolean {
  if (type === 'text' || type.includes(' | ')) return true;
  return /\btext\b/.test(type) && !Array.isArray(parsed(typed));
}

export function refuseMasks(texts: string[]): void {
  if (texts.some((text) => text.includes(MASK))) throw new Error(`A secret was masked as ${MASK}. Type it again.`);
}

/** A job's arguments in the form, to run it again. */
export function fill(given: Argument[], params: Param[]): Filled {
  const positional = byPosition(params);
  const values: Filled['values'] = {};
  const lines: string[] = [];
  for (const [index, { name, text, isText }] of given.entries()) {
    const param = name === undefined ? positional[index] : params.find((one) => one.name === name);
    const word = isText && !isPlain(text) ? JSON.stringify(text) : text;
    if (param?.role !== 'named' || text === '') lines.push(name === undefined ? word : `${name}=${word}`);
    else if (isText || text !== 'null') values[param.name] = takesText(param, text) ? text : word;
  }
  return { values, lines: lines.join('\n') };
}

/**
 * Gives `arg` and `kwarg`. The first arguments go by position, as people type them and as rules name them.
 * salt-api reads `name=value` in `arg` as a command line would.
 */
export function toRequest({ values, lines }: Filled, params: Param[]): { arg: unknown[]; kwarg: object } {
  refuseMasks([lines, ...Object.values(values)]);
  const more = lines.split('\n').filter((line) => line.trim() !== '');
  const arg: unknown[] = [];
  const kwarg: Record<string, string> = {};
  const positional = byPosition(params);
  let next = 0;
  for (const param of params) {
    const text = values[param.name];
    if (!text || param.role !== 'named') continue;
    const isText = takesText(param, text) || isPlain(text);
    if (positional[next] === param && isText && !KEYWORD.test(text)) next = arg.push(text);
    else if (takesText(param, text)) kwarg[param.name] = text;
    else arg.push(`${param.name}=${text}`);
  }
  return { arg: [...arg, ...more.map((line) => (KEYWORD.test(line) ? line : parsed(line)))], kwarg };
}
