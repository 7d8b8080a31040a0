export { dispatcher, type Handlers, type Params, Remote, type Result } from './api.ts';
export { describeOmitted, type FittedGrains, fitGrains, STRANGER_GRAINS_BYTES } from './grains.ts';
export * from './messages.ts';
export { planOfRevision, revisionOf, revisionOfPlan } from './revision.ts';
export { MESSAGE_LIMITS, type Session } from './session.ts';
export { ConnectionError, formatAddress } from './socket.ts';
export { LARGE_GRAINS, OUTSIDE_LINKS, UNDO } from './versions.ts';
