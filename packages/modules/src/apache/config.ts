// Apache's configuration, from data.
import { ExecutionError, param } from '@brine/sdk';
import { isDict, str, type Value } from '@brine/value';

export const configParam = param.list('Directives and sections. `this` gives the argument of a section.');

function section(name: string, entries: [Value, Value][]): string {
  const argument = entries.findLast(([key]) => key === 'this');
  if (!argument) throw new ExecutionError(`The section <${name}> needs its argument under the key 'this'`);
  const body = entries.filter(([key]) => key !== 'this').map(([key, value]) => `${directive(str(key), value)}\n`);
  return `<${name} ${str(argument[1])}>\n${body.join('')}</${name}>\n`;
}

function directive(name: string, value: Value): string {
  if (isDict(value)) return section(name, [...value]);
  if (Array.isArray(value)) {
    const mappings = value.filter(isDict);
    const isSection = mappings.filter((one) => one.has('this')).length === 1;
    if (isSection)
      return section(
        name,
        mappings.flatMap((one) => [...one]),
      );
    return value.map((one) => `${directive(name, one)}\n`).join('');
  }
  // YAML reads On and Off as booleans.
  if (typeof value === 'boolean') return `${name} ${value ? 'On' : 'Off'}`;
  return value === null ? name : `${name} ${str(value)}`;
}

export function configText(config: Value[]): string {
  const entries = config.flatMap((entry) => {
    if (!isDict(entry)) throw new ExecutionError("Each item of 'config' must be a mapping");
    return [...entry];
  });
  return entries.map(([key, value]) => directive(str(key), value)).join('\n');
}
