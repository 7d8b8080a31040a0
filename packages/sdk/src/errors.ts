import { BrineError } from '@brine/value';

/** A function could not do what was asked. The message says why, and what to do about it. */
export class ExecutionError extends BrineError {}

/** A program, account, folder or database is missing that an earlier state may provide. See `unlessBlocked`. */
export class PrerequisiteError extends ExecutionError {}

/** A function was called with arguments that it cannot take. */
export class ArgumentError extends BrineError {}

/** There is no such function, or its module cannot work on this machine. */
export class UnknownFunctionError extends BrineError {}
