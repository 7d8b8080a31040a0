export {
  type Answer,
  answerFrom,
  changesSince,
  ENVIRONMENTS,
  keyOf,
  type Question,
  type Reading,
  readingOf,
  recording,
  withContent,
} from './answers.ts';
export { Backends } from './backends.ts';
export { openFileRoots } from './configured.ts';
export { currentDigest, fileStamp, rememberDigestsIn } from './digests.ts';
export { deferredFiles } from './layers.ts';
export { gatherNearby } from './nearby.ts';
export { Roots } from './roots.ts';
export { type FileSource, FileSourceError, insidePath, type Listing, type Tree, unfollowedLinks } from './source.ts';
export { parseSaltUrl, saltUrl } from './url.ts';
