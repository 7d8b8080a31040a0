import type { ExecutionFunction } from '@brine/sdk';

type Functions = Record<string, ExecutionFunction>;

/**
 * For functions that are put together from shared groups of arguments, which Salt orders differently in each.
 * `orders` names a function's leading arguments, parted by spaces. The others follow as they were declared.
 */
export function inSaltsOrder(orders: Record<string, string>, functions: Functions): Functions {
  const reordered = Object.entries(orders).map(([name, order]) => {
    const declared = functions[name];
    const leading = order.split(/\s+/).map((argument) => {
      if (!declared?.params[argument]) throw new Error(`${name} does not declare the argument ${argument}`);
      return [argument, declared.params[argument]];
    });
    return [name, { ...declared, params: { ...Object.fromEntries(leading), ...declared?.params } }];
  });
  return { ...functions, ...Object.fromEntries(reordered) };
}
