import { functions } from '@brine/modules';
import type { Declaration } from '@brine/protocol/views';
import { namesSecret } from '@brine/runtime';
import { type Plain, str, toValue } from '@brine/value';

export async function functionNames(): Promise<string[]> {
  const names: string[] = [];
  for (const module of functions.moduleNames()) {
    names.push(...Object.keys((await functions.module(module))?.functions ?? {}).map((name) => `${module}.${name}`));
  }
  return names.sort();
}

/** Null for a function that is not built in. */
export async function declarationOf(fun: string): Promise<Declaration | null> {
  const [module = '', ...rest] = fun.split('.');
  const members = functions.moduleNames().includes(module) ? (await functions.module(module))?.functions : undefined;
  const declared = Object.entries(members ?? {}).find(([name]) => name === rest.join('.'))?.[1];
  if (!declared) return null;
  const params = Object.entries(declared.params).map(([name, { shape }]) => ({
    name,
    type: shape.type,
    doc: shape.doc,
    role: shape.role,
    required: shape.role === 'named' && !shape.fallback,
    secret: shape.secret === true || (shape.type === 'text' && namesSecret(name)),
    fallback: shape.fallback?.value == null ? undefined : str(toValue(shape.fallback.value as Plain)),
  }));
  return { doc: declared.doc, params };
}
