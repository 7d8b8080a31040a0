export { addJidOfRun, pruneRuns } from './folder.ts';
export { dropRevert, type Revert, savedReverts, whyCutOff } from './reverts.ts';
export { resumeSealing } from './sealer.ts';
