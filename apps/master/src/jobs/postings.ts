import { createHmac, randomBytes } from 'node:crypto';
import type { Records, Write } from '@brine/cache';

const DIGEST_LENGTH = 16;
const NINES = 10n ** 20n - 1n;
const SECRET = 'secret';
const PAGE = 200;
const LONG_PAGE = 2000;

/** Stores list upwards only, so each digit is turned round for the latest job to come first. It is its own inverse. */
const turned = (jid: string): string => String(NINES - BigInt(jid)).padStart(jid.length, '0');
const keyOf = (digest: string, jid: string): string => `${digest}/${turned(jid)}`;

/** A list of jids, the latest first. */
export interface Cursor {
  /** The latest that is no later than `jid`. Each call names a jid that is no later than the last. */
  seek(jid: string): Promise<string | undefined>;
}

export const jidBefore = (jid: string): string => String(BigInt(jid) - 1n).padStart(jid.length, '0');

export function anyOf(cursors: Cursor[]): Cursor {
  return {
    seek: async (jid) => (await Promise.all(cursors.map((cursor) => cursor.seek(jid)))).filter(Boolean).sort().at(-1),
  };
}

/** Each list skips to where another has got, so the shortest sets the cost. */
export function allOf(cursors: Cursor[]): Cursor {
  return {
    async seek(jid) {
      let wanted = jid;
      for (let agreeing = 0, index = 0; agreeing < cursors.length; index = (index + 1) % cursors.length) {
        const found = await cursors[index]?.seek(wanted);
        if (found === undefined) return undefined;
        agreeing = found === wanted ? agreeing + 1 : 1;
        wanted = found;
      }
      return wanted;
    },
  };
}

export function listOf(jids: Iterable<string>): Cursor {
  const rest = [...jids].sort();
  return {
    async seek(jid) {
      while ((rest.at(-1) ?? '') > jid) rest.pop();
      return rest.at(-1);
    },
  };
}

export const removePostings = ({ postings }: Records, jid: string, digests: readonly string[]): Write[] =>
  digests.map((digest) => postings.delete(keyOf(digest, jid)));

/** For each term, the jobs that have it. A key holds a keyed digest of the term, since keys are not encrypted. */
export class Postings {
  readonly #records: Records;
  readonly #secret: Uint8Array;

  private constructor(records: Records, secret: Uint8Array) {
    this.#records = records;
    this.#secret = secret;
  }

  /** For one piece of work, as the store may be restored or emptied afterwards. */
  static async open(records: Records): Promise<Postings> {
    const { indexSecret, store } = records;
    const secret = await indexSecret.get(SECRET);
    if (secret) return new Postings(records, secret);
    await store.commit([indexSecret.put(SECRET, randomBytes(32))], [indexSecret.unchanged(SECRET)]);
    return Postings.open(records);
  }

  digestOf(term: string): string {
    return createHmac('sha256', this.#secret).update(term).digest('base64url').slice(0, DIGEST_LENGTH);
  }

  /** `ids` are the targets that have the term, if it is not the whole job's. */
  put(digest: string, jid: string, ids: string[]): Write {
    return this.#records.postings.put(keyOf(digest, jid), ids);
  }

  async targetsWith(term: string, jid: string): Promise<string[]> {
    return (await this.#records.postings.get(keyOf(this.digestOf(term), jid))) ?? [];
  }

  /** All the jobs with a term from `oldest` on, the latest first. */
  async since(term: string, oldest: string): Promise<string[]> {
    const { store, postings } = this.#records;
    const prefix = `${this.digestOf(term)}/`;
    const jids: string[] = [];
    for (let after: string | undefined; ; await new Promise(setImmediate)) {
      const entries = await store.list(postings.name, { prefix, after, limit: LONG_PAGE });
      const found = entries.map(({ key }) => turned(key.slice(prefix.length))).filter((jid) => jid >= oldest);
      jids.push(...found);
      if (found.length < LONG_PAGE) return jids;
      after = entries.at(-1)?.key;
    }
  }

  cursor(term: string): Cursor {
    const { store, postings } = this.#records;
    const digest = this.digestOf(term);
    const prefix = `${digest}/`;
    let page = listOf([]);
    let isLastPage = false;
    let limit = 1;
    let end = '';
    return {
      async seek(jid) {
        const known = await page.seek(jid);
        if (known !== undefined || isLastPage) return known;
        // A list that is read straight through gets longer pages, and one that is skipped through short ones.
        limit = end !== '' && jid === jidBefore(end) ? Math.min(PAGE, limit * 4) : 4;
        // Just below the jid's own key.
        const after = `${prefix}${jidBefore(turned(jid))}`;
        const entries = await store.list(postings.name, { prefix, after, limit });
        const jids = entries.map(({ key }) => turned(key.slice(prefix.length)));
        page = listOf(jids);
        isLastPage = jids.length < limit;
        end = jids.at(-1) ?? '';
        return jids[0];
      },
    };
  }
}
