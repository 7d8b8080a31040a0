export { type Options, optionsOf } from '@brine/config/view';
export type * from './automation.ts';
export { bindArguments, noteArguments } from './bind.ts';
export { callMember } from './call-member.ts';
export { runChecked } from './commands.ts';
export type * from './context.ts';
export * from './define.ts';
export { describe } from './describe.ts';
export type * from './device.ts';
export { ArgumentError, ExecutionError, PrerequisiteError, UnknownFunctionError } from './errors.ts';
export type * from './extensions.ts';
export { defineFact, defineMemo } from './facts.ts';
export {
  isBuiltInModule,
  isStateRun,
  lookUp,
  type Manifest,
  type ManifestEntry,
  manifestEntry,
  traitsOf,
} from './manifest.ts';
export { carrying, hidesResult, maskCall, maskResult, noteCall, saltForm, type TraitsOf } from './masking.ts';
export type * from './master-calls.ts';
export * from './on-master.ts';
export { type Args, Param, type Params, param } from './params.ts';
export * from './plans.ts';
export type * from './records.ts';
export { type Traits, withTraits } from './traits.ts';
export { meansRevertIn, NO_RECORD_RETCODE, PLAN_MISMATCH_RETCODE, revertIn } from './undo.ts';
