import { ProtocolError } from '@brine/runtime';
import { pack, unpack } from '@brine/value/codec';
import * as v from 'valibot';
import { bytes, count, parse, shortText } from './api.ts';

export const PROLOGUE = Buffer.from('brine');

const offerSchema = v.object({ oldest: count, newest: count, capabilities: v.array(shortText) });

/** The protocol versions that a peer speaks, and its optional features. Both travel inside the handshake. */
export type Offer = v.InferOutput<typeof offerSchema>;

/** The capability of enrolling with `grainsFollow`. */
export const LARGE_GRAINS = 'large-grains';

/** The capability of noticing, in a listing, a link that leads out of `file_roots`. */
export const OUTSIDE_LINKS = 'outside-links';

/** The capability of `state.undo` and `revert_in`. */
export const UNDO = 'undo';

/** The capability of reading a short answer and the next message from one frame. */
export const PAIRED_FRAMES = 'paired-frames';

export const OUR_OFFER: Offer = {
  oldest: 1,
  newest: 1,
  capabilities: [LARGE_GRAINS, OUTSIDE_LINKS, PAIRED_FRAMES, UNDO],
};

const answerSchema = v.object({
  ...offerSchema.entries,
  silenceMs: v.pipe(count, v.minValue(100)),
  /** From a master that has taken over a Salt master's key. */
  voucher: v.optional(v.object({ key: bytes, signature: bytes, certification: v.optional(bytes) })),
});

/** The master's offer, and how long either side lets the link be silent. */
export type Answer = v.InferOutput<typeof answerSchema>;

export interface Terms {
  version: number;
  capabilities: ReadonlySet<string>;
}

export const writeOffer = (offer: Offer | Answer): Uint8Array => pack(offer);
export const readOffer = (payload: Uint8Array): Offer => parse(offerSchema, unpack(payload), 'The version offer');
export const readAnswer = (payload: Uint8Array): Answer => parse(answerSchema, unpack(payload), 'The version answer');

/** Each side works out the same terms from the two offers. */
export function settle(minion: Offer, master: Offer): Terms {
  const version = Math.min(minion.newest, master.newest);
  if (version < Math.max(minion.oldest, master.oldest)) {
    const older = minion.newest < master.newest ? 'minion' : 'master';
    throw new ProtocolError(
      `The minion speaks protocol ${minion.oldest} to ${minion.newest}, and the master ${master.oldest} to ` +
        `${master.newest}. Upgrade the ${older}.`,
    );
  }
  return { version, capabilities: new Set(minion.capabilities.filter((name) => master.capabilities.includes(name))) };
}
