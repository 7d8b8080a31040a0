export { connectToMaster, isMastersUser, logIn, type MasterClient, tryMaster } from './client.ts';
export { isAtRest, JobWatch, type TargetUpdate } from './job-watch.ts';
export { askRunner } from './results.ts';
