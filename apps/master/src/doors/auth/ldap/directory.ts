import { Environment } from '@brine/jinja';
import { BrineError, dict } from '@brine/value';
import { type Client, type Entry, NoSuchObjectError, type SearchOptions } from 'ldapts';

const hex = (character: string): string => `\\${character.charCodeAt(0).toString(16).padStart(2, '0')}`;

/** RFC 4515. */
export const inFilter = (text: string): string => text.replace(/[\0()*\\]/g, hex);
/** RFC 4514. */
export const inDn = (text: string): string => text.replace(/[\0"+,;<=>\\]|^[ #]| $/g, hex);

/** `username` is escaped already, and is data to the template. */
export async function fill(option: string, text: string, username: string): Promise<string> {
  const variables = dict({ username });
  return (await new Environment().render({ name: option, text }, { host: undefined, variables })).text;
}

/** The `ops` of `cn=ops,ou=Groups`. A text that is no DN stays as it is. */
export function firstName(dn: string): string {
  const escaped = /^[^=,]+=((?:\\.|[^,+\\])*)/.exec(dn)?.[1];
  if (escaped === undefined) return dn;
  return escaped.replace(
    /(?:\\[\da-f]{2})+|\\(.)/gi,
    (bytes, single?: string) => single ?? Buffer.from(bytes.replaceAll('\\', ''), 'hex').toString(),
  );
}

/** A server spells an attribute's name in its own way. */
export const valuesOf = (entry: Entry, attribute: string): string[] =>
  Object.entries(entry).flatMap(([name, values]) =>
    name.toLowerCase() === attribute.toLowerCase() ? [values].flat().map(String) : [],
  );

/** A connection that is never opened again, since the library would do that without StartTLS and without the bind. */
export class Directory {
  readonly #client: Client;

  constructor(client: Client) {
    this.#client = client;
  }

  bind(dn: string, password: string): Promise<void> {
    // Without a password, a bind is anonymous and succeeds. The library takes some bare words for SASL mechanisms.
    if (!password || /^(EXTERNAL|PLAIN|DIGEST-MD5|SCRAM-SHA-1)?$/.test(dn))
      throw new BrineError('A bind needs a DN and a password');
    return this.#connected().bind(dn, password);
  }

  /** None if there is no such base. Referrals are not followed. */
  async search(base: string, filter: string, attributes: string[], more: SearchOptions = {}): Promise<Entry[]> {
    try {
      return (await this.#connected().search(base, { scope: 'sub', filter, attributes, ...more })).searchEntries;
    } catch (error) {
      if (error instanceof NoSuchObjectError) return [];
      throw error;
    }
  }

  #connected(): Client {
    if (!this.#client.isConnected) throw new BrineError('The server closed the connection');
    return this.#client;
  }
}
