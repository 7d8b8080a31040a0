import { type Agent, ExecutionError } from '@brine/sdk';
import { Dict } from '@brine/value';

/** For functions that run outside any minion. `where` completes "cannot be called ...". */
export function detachedAgent(where: string): Agent {
  const refuse = (): never => {
    throw new ExecutionError(`This function acts on a minion, and cannot be called ${where}`);
  };
  return {
    currentPillar: async () => ({ data: new Dict(), secrets: [] }),
    freshPillar: refuse,
    refreshPillar: refuse,
    refreshGrains: refuse,
    runningJobs: refuse,
    signalJob: refuse,
    lockStateRun: refuse,
    fireEvent: refuse,
    askMaster: refuse,
    setEnvironment: refuse,
    reportProgress: async () => {},
  };
}
