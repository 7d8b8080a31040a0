export { explain, saltsWords } from './absence.ts';
export { reportNoMatch } from './no-match.ts';
export { describeRollout } from './rollout-report.ts';
export { type ShownJob, showJob } from './show.ts';
