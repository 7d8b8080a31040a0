import { hashBytes } from '@brine/runtime';
import { pack } from '@brine/value/codec';

/** Names data by its content, alike on both sides of a link. */
export const revisionOf = (data: unknown): string => hashBytes(pack(data));

/** The revision under which a minion reads the files of a saved plan. */
export const revisionOfPlan = (plan: string): string => `plan:${plan}`;
export const planOfRevision = (revision: string): string | undefined => /^plan:(.+)/s.exec(revision)?.[1];
