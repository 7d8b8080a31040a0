import { existsSync } from 'node:fs';
import { dropRevert, pruneRuns, type Revert, resumeSealing, savedReverts, whyCutOff } from '@brine/modules/undo';
import type { Logger } from '@brine/runtime';
import { type Dict, dict, messageOf } from '@brine/value';
import type { RunLocalJob } from './automation/section-runner.ts';

const LOOK_EVERY_MS = 10_000;
/** How long a restart or a reboot that follows a run may take, and still be put down to it. */
const RESTART_MS = 15 * 60_000;
const PRUNE_EVERY_MS = 3_600_000;

interface Needs {
  opts: Dict;
  log: Logger;
  signal: AbortSignal;
  probeMaster(timeoutMs: number): Promise<string | undefined>;
  isRunning(jid: string): boolean;
  run: RunLocalJob;
}

/** Sees `revert_in` through for a run that was killed or that restarted the minion, and keeps up the records of runs. */
export function watchReverts(needs: Needs): void {
  const { log, signal } = needs;
  const watched = new Set<string>();

  async function confirmOrUndo(jid: string, { seconds }: Revert, isStart: boolean): Promise<void> {
    const failure = await whyCutOff(needs.probeMaster, seconds, signal);
    if (failure !== undefined) {
      log.error(`Job ${jid} is undone, as no connection to the master could be opened for ${seconds} s. ${failure}`);
      // A daemon that has started since the run has read the configuration that the run left.
      const kwargs = dict({ test: false, queue: true, force_firewall: true, restart_minion: isStart });
      const call = { fun: 'state.undo', args: [jid], kwargs };
      const { retcode } = await needs.run({ calls: [call], user: 'revert_in' }, true);
      if (retcode !== 0)
        log.error(`Job ${jid} was not wholly undone. See: salt-call --local state.undo ${jid} test=True`);
    }
    dropRevert(needs, jid);
  }

  function look(isStart: boolean): void {
    for (const [jid, revert] of savedReverts(needs)) {
      const { pid, confirmedAt, seconds } = revert;
      if (watched.has(jid)) continue;
      if (confirmedAt !== undefined && Date.now() > confirmedAt + seconds * 1000 + (isStart ? RESTART_MS : 0)) {
        dropRevert(needs, jid);
        continue;
      }
      const isRunning = pid === process.pid ? needs.isRunning(jid) : !isStart && existsSync(`/proc/${pid}`);
      if (confirmedAt === undefined ? isRunning : !isStart) continue;
      watched.add(jid);
      confirmOrUndo(jid, revert, isStart)
        .catch((error) => signal.aborted || log.error(`revert_in of job ${jid}: ${messageOf(error)}`))
        .finally(() => watched.delete(jid));
    }
  }

  const logging = (work: () => void): void => {
    try {
      if (!signal.aborted) work();
    } catch (error) {
      log.warning(`The records for undoing runs cannot be kept up: ${messageOf(error)}`);
    }
  };
  logging(() => look(true));
  logging(() => pruneRuns(needs));
  setInterval(() => logging(() => look(false)), LOOK_EVERY_MS).unref();
  setInterval(() => signal.aborted || resumeSealing(needs), LOOK_EVERY_MS).unref();
  setInterval(() => logging(() => pruneRuns(needs)), PRUNE_EVERY_MS).unref();
}
