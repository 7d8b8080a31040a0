export { CALL_FLAGS, readCalls } from './calls.ts';
export { COMMON_FLAGS, configRequest, openLogFor, readFlags } from './common.ts';
export { durationFlag, Finished, type Given, numberFlag, readCommandLine, UsageError } from './flags.ts';
export { complain, runCommand } from './main.ts';
export { OUTPUT_FLAGS, outputOverrides, Printer } from './printer.ts';
export { RETURN_FLAGS, readReturning } from './returning.ts';
export { isSet, ROLLOUT_FLAGS, readRollout, readRolloutFields } from './rollout.ts';
export { COMPOUND_FLAG, readTarget, TARGET_FLAGS, type TargetChoice } from './target-flags.ts';
export { becomeUser } from './user.ts';
