export { readEntry, SCHEDULE_SETTINGS } from './entry.ts';
export { type Run, Scheduler } from './scheduler.ts';
export { whensOf } from './timing.ts';
