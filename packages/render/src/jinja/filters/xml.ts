import { type Dict, isDict, str, type Value, ValueError } from '@brine/value';

const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' };

const escaped = (value: Value): string => str(value).replace(/[&<>"]/g, (character) => ENTITIES[character] ?? '');
const isNested = (value: Value): boolean => isDict(value) || Array.isArray(value);

function nameOf(key: Value): string {
  if (/^[\p{L}_][\p{L}\p{N}_.:-]*$/u.test(str(key))) return str(key);
  throw new ValueError(`'${str(key)}' cannot be the name of an XML element or attribute`);
}

/** A list repeats the element. A mapping's scalars are attributes, and its other values children. */
function element(key: Value, content: Value, indent: string): string {
  if (Array.isArray(content)) return content.map((item) => element(key, item, indent)).join('');
  const name = nameOf(key);
  if (!isDict(content)) {
    return content === '' || content === null
      ? `${indent}<${name}/>\n`
      : `${indent}<${name}>${escaped(content)}</${name}>\n`;
  }
  let attributes = '';
  let children = '';
  for (const [field, value] of content) {
    if (isNested(value)) children += element(field, value, `${indent} `);
    else attributes += ` ${nameOf(field)}="${escaped(value)}"`;
  }
  return `${indent}<${name}${attributes}${children === '' ? '/>' : `>\n${children}${indent}</${name}>`}\n`;
}

export function dumpXml(document: Dict): string {
  const [root, ...others] = document;
  if (!root || others.length > 0 || Array.isArray(root[1]))
    throw new ValueError('an XML document has exactly one root');
  return `<?xml version="1.0" ?>\n${element(...root, '')}`;
}
