import { type Plain, repr, toValue } from '@brine/value';
import type { Param, Params } from './params.ts';

function describeParam(name: string, { shape }: Param<unknown>): string {
  const { role, doc, type, fallback, aliases } = shape;
  if (role === 'unsupported') return `${name} (not supported): ${doc}`;
  if (role === 'ignored') return `${name} (no effect): ${doc}`;
  if (role !== 'named') return `${role === 'rest' ? '*' : '**'}${name}: ${doc}`;
  const usual = fallback?.value === undefined ? undefined : `default ${repr(toValue(fallback.value as Plain))}`;
  const notes = [
    type,
    shape.secret && 'secret',
    fallback ? usual : 'required',
    aliases && `also ${aliases.join(', ')}`,
  ];
  return `${name} (${notes.filter(Boolean).join('; ')}): ${doc}`;
}

/** A function's documentation, from its declaration. `sys.doc` and the reference pages both show this text. */
export function describe({ doc, params }: { doc: string; params: Params }): string {
  const rows = Object.entries(params).map(([name, declared]) => `- ${describeParam(name, declared)}`);
  return rows.length > 0 ? `${doc}\n\n${rows.join('\n')}` : doc;
}
