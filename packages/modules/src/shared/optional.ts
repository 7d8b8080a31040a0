import { type Param, param } from '@brine/sdk';
import { truthy, type Value } from '@brine/value';

/** Salt's modules mostly test an argument's truth, so formulas write False or '' for one that they leave out. */
export function unlessEmpty<T>({ shape }: Param<T>): Param<T | undefined> {
  const read = (value: Value): T | undefined => (truthy(value) || value === 0 ? shape.read(value) : undefined);
  return param.custom(shape.type, shape.doc, read).optional();
}

export const optionalText = (doc: string): Param<string | undefined> => unlessEmpty(param.text(doc));
