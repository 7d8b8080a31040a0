import type { Socket } from 'node:net';
import type { MasterConfig } from '@brine/config';
import { LocalSocketError, probe } from '@brine/protocol/local';
import type { Peer } from '@brine/runtime';

/** `usual` outlasts a slow disk. `least` keeps a short `timeout`, which is meant for minions, from ending a job's wait. */
const PATIENCE_SECONDS = { usual: 20, least: 5 };

/** The master's socket is there, and nothing comes from it. */
export class SilentMasterError extends LocalSocketError {
  readonly seconds: number;

  /** `outcome` says what becomes of the command's work. */
  constructor(seconds: number, outcome: string) {
    super(`The master is not responding: it has been silent for ${seconds} s, and may be stopped or stuck. ${outcome}`);
    this.seconds = seconds;
  }
}

/** Calls `onSilent` once the master has answered nothing, not even a probe, for too long. */
export function watchForSilence(
  socket: Socket,
  peer: Peer,
  { settings, explicit }: MasterConfig,
  onSilent: (seconds: number) => void,
): void {
  const seconds = explicit.has('timeout') ? Math.max(PATIENCE_SECONDS.least, settings.timeout) : PATIENCE_SECONDS.usual;
  let bytesRead = 0;
  // Counted, not timed: the time for which this process was stopped, or held up by its reader, is not the master's.
  let silentSeconds = 0;
  const timer = setInterval(() => {
    silentSeconds = socket.bytesRead > bytesRead ? 0 : silentSeconds + 1;
    bytesRead = socket.bytesRead;
    if (silentSeconds === 1) probe(peer).catch(() => {});
    if (silentSeconds >= seconds) onSilent(silentSeconds);
  }, 1000).unref();
  socket.once('close', () => clearInterval(timer));
}
