import { type Context, defineMemo, type Outcome, type Reverse } from '@brine/sdk';

/** Calls `apply`. `triggers` is there for a reaction. */
type Around = (
  context: Context,
  reverses: readonly Reverse[] | undefined,
  triggers: readonly string[] | undefined,
  apply: () => Promise<Outcome>,
) => Promise<Outcome>;

/** What surrounds each plan that the job applies, so that a run can be recorded for undoing. */
export const applying = defineMemo((): { around?: Around | undefined } => ({}));
