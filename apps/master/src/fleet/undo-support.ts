import type { Call } from '@brine/protocol';
import { Refusal } from '@brine/runtime';
import { meansRevertIn } from '@brine/sdk';
import { str, type Value } from '@brine/value';

/** For a minion without the capability. It would pass over `revert_in`, and run the states with nothing to save it. */
export function refuseUndo(calls: readonly Call[], minion: string): void {
  for (const { fun, kwargs } of calls) {
    const asksToRevert = ([name, value]: [Value, Value]): boolean =>
      value !== null && meansRevertIn(str(name), fun === 'state.single' ? value : undefined);
    const reverts = fun.startsWith('state.') && [...kwargs].some(asksToRevert);
    if (!reverts && fun !== 'state.undo') continue;
    throw new Refusal(
      'unsupported',
      `${reverts ? 'revert_in' : fun} is not supported by ${minion}. It needs Brine 0.2.0.`,
    );
  }
}
