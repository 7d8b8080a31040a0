export {
  errorCode,
  hashBytes,
  hashFile,
  makeFoldersAbove,
  makePrivateFolder,
  syncFolder,
  unlessMissing,
  unlessMissingSync,
  writeDurably,
} from './fs.ts';
export { nextJid } from './jid.ts';
export { createLogger, LOG_LEVELS, type Logger, type LogLevel, type LogSink } from './log.ts';
export { openLog } from './log-output.ts';
export { Backoff, cutOffAfter, pause, RateLimit, Slots, Turns, within } from './pacing.ts';
export { type ProcessOptions, type ProcessResult, runProcess, signalGroup } from './process.ts';
export { ClosedError, type Dispatch, describeFault, isRefusal, Peer, ProtocolError, Refusal } from './rpc.ts';
export { MASK, namesSecret, Secrets } from './secrets.ts';
export { Shared } from './shared.ts';
export { guardTemporaryFiles, noteTemporary, removeAbandonedFiles, withTemporaryFolder } from './temporary.ts';
export { BRINE_VERSION, SALT_VERSION } from './version.ts';
export { searchPath, which } from './which.ts';
