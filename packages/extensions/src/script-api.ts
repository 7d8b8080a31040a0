// What an extension gets from `import ... from 'brine'`.

export type { Context, ExecutionModule, Outcome, Plan, StateModule, Step } from '@brine/sdk';
export {
  ArgumentError,
  around,
  blocked,
  change,
  compose,
  defineFact,
  defineFunction,
  defineMemo,
  defineState,
  ExecutionError,
  failed,
  PrerequisiteError,
  param,
  pending,
  reversible,
  runChecked,
  settled,
  steps,
  unlessBlocked,
} from '@brine/sdk';
export type { Plain, Value } from '@brine/value';
export { Dict, dict, float, isDict, str, toJs, toValue, truthy, tuple } from '@brine/value';
