export {
  compileTarget,
  isTargetType,
  TARGET_TYPES,
  type Target,
  type TargetType,
} from './target.ts';
export { type Minion, type PartlyReadable, TargetError, type Wanted } from './term.ts';
