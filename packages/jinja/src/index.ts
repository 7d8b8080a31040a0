export { after } from './awaitable.ts';
export { builtinFilter } from './builtins/filters.ts';
export { lipsum } from './builtins/globals.ts';
export { Environment } from './environment.ts';
export {
  LimitError,
  TemplateError,
  type TemplateLocation,
  TemplateNotFoundError,
  TemplateSyntaxError,
  UndefinedError,
} from './errors.ts';
export { checkItemCount, LIMITS } from './limits.ts';
export type { EnvironmentOptions, Loader, Rendered, RenderOptions, Shield, SyntaxOptions, Tag } from './options.ts';
export { getAttribute } from './python/access.ts';
export { asInteger, asText, binder, define, defineWithContext, TemplateFunction } from './python/callable.ts';
export { contains, order } from './python/comparison.ts';
export { isIterable, toData, toList } from './python/iterate.ts';
export { Markup, unmarked } from './python/markup.ts';
export { type BinaryOperator, type Callable, TemplateObject } from './python/object.ts';
export { operate } from './python/operators.ts';
export { Generator } from './python/sequences.ts';
export { PySet } from './python/sets.ts';
export { toText } from './python/text.ts';
export { defined, isUndefined, Undefined } from './python/undefined.ts';
