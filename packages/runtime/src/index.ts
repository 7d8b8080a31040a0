export { accountRows, invokingUser, lookUpUsers, type User, userOfRow } from './accounts.ts';
export {
  errorCode,
  hashBytes,
  hashFile,
  ifPossible,
  makeFoldersAbove,
  makePrivateFolder,
  readPieces,
  syncFolder,
  syncFolderSync,
  unlessMissing,
  unlessMissingSync,
  writeDurably,
  writeWhole,
} from './fs.ts';
export { nextJid } from './jid.ts';
export { createLogger, LOG_LEVELS, type Logger, type LogLevel, type LogSink } from './log.ts';
export { openLog } from './log-output.ts';
export { Backoff, cutOffAfter, Pacer, parseDuration, pause, RateLimit, Slots, Turns, within } from './pacing.ts';
export {
  Interruption,
  type ProcessOptions,
  type ProcessResult,
  runProcess,
  signalGroup,
  signalProcess,
} from './process.ts';
export { ClosedError, type Dispatch, describeFault, isRefusal, Peer, ProtocolError, Refusal } from './rpc.ts';
export { maskDiff, type SecretsOfLine, wholeLine } from './secrets/diff.ts';
export { namesSecret, SecretNames } from './secrets/names.ts';
export { Secrets } from './secrets/secrets.ts';
export { findSecretSpans, findShapes } from './secrets/shapes.ts';
export { joinSpans, MASK } from './secrets/spans.ts';
export { randomParts } from './secrets/texts.ts';
export { Shared } from './shared.ts';
export { quoteWord, startShell } from './shell.ts';
export { isLogAddress, syslogFlags } from './syslog.ts';
export { guardTemporaryFiles, noteTemporary, removeAbandonedFiles, withTemporaryFolder } from './temporary.ts';
export { BRINE_VERSION, SALT_VERSION } from './version.ts';
export { searchPath, which } from './which.ts';
