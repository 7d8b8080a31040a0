import { dict, messageOf, type Value } from '@brine/value';
import type { Minion } from '../minion.ts';
import type { RunLocalJob } from './section-runner.ts';

/** The `startup_states` option. */
export async function runStartupStates(minion: Pick<Minion, 'config' | 'log'>, run: RunLocalJob): Promise<void> {
  const { startup_states: kind, sls_list, top_file } = minion.config.settings;
  const [fun, ...args]: [string, ...Value[]] =
    kind === 'sls' ? ['state.sls', sls_list] : kind === 'top' ? ['state.top', top_file] : ['state.highstate'];
  try {
    // A schedule, or a reaction to the minion's start, may have begun a run at the same moment.
    const { retcode } = await run(
      {
        calls: [{ fun, args, kwargs: dict({ queue: true }) }],
        user: 'startup_states',
        returning: { names: minion.config.settings.return },
      },
      true,
    );
    if (retcode !== 0) minion.log.error(`startup_states (${fun}) failed with return code ${retcode}`);
  } catch (error) {
    minion.log.error(`startup_states could not start: ${messageOf(error)}`);
  }
}
