import type { Span } from './spans.ts';

/** Passwords that are also the names of accounts, programs and settings on many machines. */
const COMMON_NAMES = new Set(
  `postgres postgresql mariadb mongodb zabbix grafana icinga nagios rabbitmq elastic elasticsearch kibana logstash
   influxdb jenkins gitlab docker tomcat apache haproxy oracle ubuntu debian centos vagrant ansible puppet wordpress
   nextcloud keycloak administrator password secret default changeme example testing staging production development
   localhost master server system public private backup deploy monitor manager operator service database`.split(/\s+/),
);

/** What stands before a password: a word for one within the last two, `user:`, or `-p`. */
const LEAD = /(?:(?:pass|pw|secret|token|key|auth|identified|cred)\w*[^\w\n]+(?:\w+[^\w\n]+)?|\w:|\s-p["' ]?)$/i;
const LEAD_LENGTH = 50;

/** Decides where a secret that is an ordinary word is masked. To mask it within a name would also give it away. */
export class OrdinaryWords {
  readonly #inNames = new Set<string>();
  #unread = new Set<string>();

  /** A key, a name or a path that stands in the open. */
  noteName(name: string): void {
    this.#unread.add(name);
  }

  /** Whether `word` has been seen as a name, or as part of one. */
  isInName(word: string): boolean {
    for (const name of this.#unread) {
      if (!/\s/.test(name)) for (const part of name.split(/[^A-Za-z\d]+/)) this.#inNames.add(part.toLowerCase());
    }
    this.#unread = new Set();
    return this.#inNames.has(word.toLowerCase());
  }

  /** Never within a path or a longer word. A name, and a very short word, only where a password would stand. */
  isMaskedAt(text: string, { start, end }: Span): boolean {
    const before = text.slice(Math.max(0, start - LEAD_LENGTH), start);
    if (/[/._-]$/.test(before) || /^(?:[\w/]|[.-]\w)/.test(text.slice(end, end + 2))) return false;
    if (LEAD.test(before)) return true;
    const word = text.slice(start, end);
    return (
      !/\w$/.test(before) && /^\w{6,}$/.test(word) && !COMMON_NAMES.has(word.toLowerCase()) && !this.isInName(word)
    );
  }
}
