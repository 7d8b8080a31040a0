import { isSecretUnder, kindOfKey } from './names.ts';
import type { Span } from './spans.ts';
import { canBeSecret, isOrdinary, randomParts } from './texts.ts';

export interface ShapedSpan extends Span {
  shape: string;
}

/** The last group of each is the secret. Every repetition is bounded or cannot start again, so a search is linear. */
const SHAPES: [shape: string, pattern: RegExp, holds?: (secret: string) => boolean][] = [
  [
    'a private key',
    /-----BEGIN [A-Z\d ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\+n)*((?:[\w+/=:,.\\\s]|-(?!----))+)/dg,
  ],
  [
    'a password hash',
    /(\$(?:[1567y]|2[abxy]?|gy|apr1|argon2i?d?|scrypt|sha1|pbkdf2[\w-]{0,9})\$[\w./$=,+-]{20,}|\{S?(?:SHA\d{0,3}|MD5)\}[\w+/=]{20,}|SCRAM-SHA-256\$[\w:$+/=]{20,}|\*[\dA-F]{40}\b|\bmd5[\da-f]{32}\b)/dg,
  ],
  ['the password in a URL', /:\/\/[^\s/:@]{0,200}:(?!\d{1,5}\/)([^\s/]{1,200}|[^\s@:]{1,200})@/dg, canBeSecret],
  ['the token in a URL', /https?:\/\/([\w-]{16,200})@/dg, (user) => randomParts(user).length > 0],
  [
    'the credential in a header',
    /(?:[Aa]uthorization["']?[:=]? ?["']?(?:Bearer|Basic|[Tt]oken)|^Bearer) ([\w.~+/=-]{8,})/dg,
    (credential) => !isOrdinary(credential),
  ],
  [
    'the password in a command',
    /\bcurl [^\n|;]{0,200}?(?<= )(?:-u|--user) ["']?[\w.@-]{1,99}:([^\s"']+)/dg,
    canBeSecret,
  ],
  [
    'the password in a command',
    /(?<=^|[\s;|&("']|bin\/)(?:mysql|mariadb)[a-z-]{0,9}(?=[^\n|;&]{0,200} (?:-u|--user)) [^\n|;&]{0,200}?(?<= )-p["']?([^\s"']+)/dg,
    canBeSecret,
  ],
  ['the password in a command', /\bIDENTIFIED (?:WITH \w{1,40} )?BY '([^'\n]{1,200})'/dgi, canBeSecret],
];
const HINT =
  /PRIVATE KEY|\$\w[\w-]{0,15}\$|\{S?(?:SHA|MD5)|SCRAM-|\*[\dA-F]{40}|md5[\da-f]{32}|:\/\/|uthorization|^Bearer |curl |mysql|mariadb|IDENTIFIED |identified /;

/** What is a secret wherever it stands. */
export function findShapes(text: string): ShapedSpan[] {
  if (!HINT.test(text)) return [];
  const found: ShapedSpan[] = [];
  for (const [shape, pattern, holds] of SHAPES) {
    for (const { 1: matched = '', indices } of text.matchAll(pattern)) {
      const secret = matched.trimEnd();
      const start = indices?.[1]?.[0] ?? 0;
      if (secret && (holds?.(secret) ?? true)) found.push({ shape, start, end: start + secret.length });
    }
  }
  return found;
}

/** `name=value` anywhere, `"name": value` and `['name'] = 'value'` as in code, a device's `password 7 value`, SQL's and a flag's. */
const INLINE =
  /(?<![\w.-])([\w.-]{2,60})(?:=|\\?["'][ \t]*(?::|=>)[ \t]*|(?:["']\])?[ \t]*=[ \t]*(?=["'])|(?<=password|secret) \d |(?<=PASSWORD) (?=')|(?<=--[\w-]{2,58}) (?!-))(?=[^\s=])/g;
/** A line of a configuration file that begins with its name. */
const LEADING =
  /^[ \t]*(?:(?:[#;-]+|export|set|\{%-? ?set|define\()[ \t]*)?["'$]?([\w.-]{2,60})["']?(?:([ \t]*(?:=>|:=|[:=]|(?<=["']),)[ \t]*)|[ \t]+(?=(?:\S+|"[^"\n]*";?)[ \t\r]*$))(?=\S)/gm;
/** After a directive that sets a variable or a header, and in a `.netrc`. */
const SECOND =
  /(?:\b(?:SetEnv|ENV|env|[a-z]{1,9}_param|[a-z_]{1,12}_header)|\b(?:login|user) \S{1,99}(?= [\w-]{0,9}password ))[ \t]+([\w.-]{2,60})[ \t]+(?=\S)/g;
/** `<name>value</name>` and `name="name" value="value"`. */
const XML = /(?:<|\b(?:name|key)=")([\w.-]{2,60})(?:>(?=[^<\n]{1,999}<\/)|"[ \t]+value=(?="))/g;
const XML_VALUE = /[^<]*/y;
/** The head of a block in YAML. */
const BLOCK = /^( *(?:- )?)([\w.-]{2,60}): [|>][+-]?\r?\n/gm;
/** In YAML's flow style. */
const FLOW = /[{,][ \t]*([\w.-]{2,60}):[ \t]+(?=\S)/g;
const QUOTED = /"((?:[^"\\\n]|\\.)*)"(?=[\s,;)\]}&|\\]|\/?>|$)|'((?:[^'\n]|'')*)'(?![^\s,;)\]}&|\\"])/dy;
const WORD = /["']?[^\s&;,)}]*?(?=["']?(?:[\s&;,)}]|$))/y;
const FLOW_VALUE = /[^,}\r\n]*/y;
const REST_OF_LINE = /[^\r\n]*/y;

function valueAt(text: string, start: number, unquoted: RegExp): Span {
  QUOTED.lastIndex = start;
  const { indices } = QUOTED.exec(text) ?? {};
  const inside = indices?.[1] ?? indices?.[2];
  if (inside) return { start: inside[0], end: inside[1] };
  unquoted.lastIndex = start;
  return { start, end: start + (unquoted.exec(text)?.[0].trimEnd().length ?? 0) };
}

function findAssigned(text: string, pattern: RegExp, unquoted: RegExp): Span[] {
  const found: Span[] = [];
  let read = 0;
  for (const { 0: lead, 1: name = '', index } of text.matchAll(pattern)) {
    const kind = kindOfKey(name);
    if (kind === 'other' || kind === 'setting' || index < read) continue;
    const span = valueAt(text, index + lead.length, unquoted);
    read = span.end;
    const value = text.slice(span.start, span.end).replace(/[;,]$/, '');
    // What opens a block or a collection is no value.
    if (!/^([|>][+-]?|[[{(]|\[\]|\{\})$/.test(value) && isSecretUnder(kind, value)) found.push(span);
  }
  return found;
}

/** The values that a command, an address or a message gives to the names of credentials. */
export const findInlineValues = (text: string): Span[] => findAssigned(text, INLINE, WORD);

/** The same for a configuration file, where `name: value` is no sentence. */
const findSettingValues = (text: string): Span[] => [
  ...findAssigned(text, LEADING, REST_OF_LINE),
  ...findAssigned(text, FLOW, FLOW_VALUE),
  ...findAssigned(text, SECOND, WORD),
  ...findAssigned(text, XML, XML_VALUE),
];

/** The blocks that YAML gives to the names of credentials. No single line of one shows that it is secret. */
export function findBlockValues(text: string): Span[] {
  if (!text.includes('\n')) return [];
  const found: Span[] = [];
  for (const { 0: head, 1: indent = '', 2: name = '', index } of text.matchAll(BLOCK)) {
    if (kindOfKey(name) !== 'credential' || index < (found.at(-1)?.end ?? 0)) continue;
    const start = index + head.length;
    const length = text.slice(start).search(new RegExp(`^ {0,${indent.length}}\\S`, 'm'));
    found.push({ start, end: length === -1 ? text.length : start + length });
  }
  return found;
}

/** All that a configuration file shows to be secret by itself. */
export const findSecretSpans = (text: string): Span[] => [
  ...findShapes(text),
  ...findInlineValues(text),
  ...findSettingValues(text),
];
