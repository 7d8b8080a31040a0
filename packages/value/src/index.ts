export { compare, compareText, equals } from './compare.ts';
export {
  didYouMean,
  excerpt,
  messageOf,
  nearest,
  ParseError,
  positionAt,
  type SourcePosition,
} from './diagnostics.ts';
export { LruCache } from './lru-cache.ts';
export { type MergeOptions, mergeInto } from './merge.ts';
export { sortedIfComparable } from './order.ts';
export { chain, isSmall, joinPieces, mapPieces, PIECE_LENGTH, type Pieces, slices } from './pieces.ts';
export { asTransmitted, deepCopy, dict, type Plain, type PlainRecord, toJs, toValue } from './plain.ts';
export { formatFloat, repr, reprPieces, str, strPieces } from './repr.ts';
export { traverse } from './traverse.ts';
export * from './value.ts';
