export type { Mirror } from './mirror.ts';
export type { Mirrors } from './mirrors.ts';
export { GitPillar, type GitPillarSources, pillarTrees } from './pillar.ts';
export { checkOutWinrepo } from './winrepo.ts';
