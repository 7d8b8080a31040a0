import { type Plan, pending } from '@brine/sdk';

/** Something is missing that an earlier state may yet provide. A dry run expects the change; a real run fails. */
export const blockedForNow = (expected: string, obstacle: string): Plan =>
  pending(`${expected}, unless this problem remains by then: ${obstacle}`, {}, async () => ({
    result: false,
    comment: obstacle,
  }));
