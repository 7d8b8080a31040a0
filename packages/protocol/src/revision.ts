import { hashBytes } from '@brine/runtime';
import { pack } from '@brine/value/codec';

/** Names data by its content, alike on both sides of a link. */
export const revisionOf = (data: unknown): string => hashBytes(pack(data));
