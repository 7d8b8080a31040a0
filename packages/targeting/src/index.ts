export {
  compileTarget,
  isTargetType,
  TARGET_TYPES,
  type Target,
  type TargetType,
} from './target.ts';
export { type Minion, type PartlyReadable, readAlong, TargetError, type Wanted } from './term.ts';
