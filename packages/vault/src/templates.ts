import { type Dict, isDict, str, type Value } from '@brine/value';

const PLACEHOLDER = /(\{\{|\}\}|\{\w+(?:\[[^\]]+\])*\})/;

function fillingsOf(part: string, values: Dict): string[] {
  if (part === '{{' || part === '}}') return [part.charAt(0)];
  const found = (part.match(/[^{}[\]]+/g) ?? []).reduce<Value | undefined>((outer, key) => {
    if (Array.isArray(outer)) return outer[Number(key)];
    return isDict(outer) ? outer.get(key) : undefined;
  }, values);
  if (found === undefined || found === null) return [];
  return (isDict(found) ? [...found.keys()] : [found].flat()).map(str);
}

/**
 * Fills in `{minion}`, `{pillar[a][b]}` and the like. A list or a mapping gives a text for each of its members, and a
 * missing value gives none. What is filled in is never read as a template itself.
 */
export function expandTemplate(template: string, values: Dict): string[] {
  return template.split(PLACEHOLDER).reduce(
    (starts, part, index) => {
      const ends = index % 2 === 1 ? fillingsOf(part, values) : [part];
      return starts.flatMap((start) => ends.map((end) => start + end));
    },
    [''],
  );
}
