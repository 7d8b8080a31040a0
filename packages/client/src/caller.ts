import { Caller, UNKNOWN_FUNCTION } from '@brine/agent/caller';
import { openLogFor } from '@brine/command';
import { type ConfigRequest, loadMinionConfig } from '@brine/config';
import type { Call } from '@brine/protocol';
import { Refusal } from '@brine/runtime';
import { str, type Value } from '@brine/value';

export interface OpenCaller extends Pick<Caller, 'forward' | 'close'> {
  call(call: Call): Promise<Value>;
}

/** Runs functions in this process, as `salt-call` does. As with Salt's `Caller`, they stay out of the master's history. */
export async function openCaller(request: ConfigRequest): Promise<OpenCaller> {
  const config = await loadMinionConfig(request);
  const caller = await Caller.open(config, openLogFor('salt-call', config.settings, false));
  return {
    async call(call) {
      const { value, retcode, threw } = await caller.run([call]);
      if (!threw) return value;
      throw new Refusal(
        retcode === UNKNOWN_FUNCTION ? 'unknown-function' : 'failed',
        str(value).replace(/^ERROR: /, ''),
      );
    },
    forward: (signal) => caller.forward(signal),
    close: () => caller.close(),
  };
}
