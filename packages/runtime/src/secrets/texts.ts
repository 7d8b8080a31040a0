// What a text is taken for when nothing else is known of it.

/** A switch, or a word that stands in the place of a value. */
const SWITCH = /^(|yes|no|on|off|true|false|none|null|nil|auto|enabled?|disabled?|required|optional|[~*!x]|\*+|[01])$/i;
/** Says where a value is: a variable, a template's expression, an address or a path. */
const REFERENCE =
  /^(\$\{[\w.-]*([}:[]|$)|\$\([\w/.<-]*([ )]|$)|\$[A-Z_][A-Z\d_]*$|\{[{%]-?[\w.]*([\s}[|(]|$)|<\w+>$|__slot__:|(salt|sdb|file):\/\/|unix:|~\/|\/(etc|var|home|root|srv|opt|usr|run|tmp|mnt|data|dev)(\/|$))/;
/** A path elsewhere: folders with plain names, or a file of the kind that holds a key. */
const PATH = /^((\/[a-z][a-z_.-]*){2,9}|[\w:./\\-]{1,200}\.(key|pem|crt|p12|pfx|jks|gpg|asc|keytab))$/;
/** The package `passwd` has a version, and the database `passwd` of nsswitch.conf has sources. */
const ABOUT_PASSWD = /^(\d+:\d+\.\d|\d+(\.\d+){1,5}[-+~]~?\d|\d+\.\d+\.\d+$|((sss|db|ldap) )?(files|compat)( |$))/;

/** Could be the value of a credential. */
export const canBeSecret = (text: string): boolean =>
  !SWITCH.test(text) && !REFERENCE.test(text) && !PATH.test(text) && !ABOUT_PASSWD.test(text);

const UNPRONOUNCEABLE = /[b-df-hj-np-tv-xz]{6}/i;

/** Turns up in honest text too: a word, a short number, a well-known folder, or anything very short. */
export function isOrdinary(text: string): boolean {
  if (text.length < 6 || /^\d{1,7}$/.test(text) || /^\/(etc|var|home|root|srv|opt|usr|tmp)(\/[a-z]+)*$/.test(text))
    return true;
  return /^([A-Z]?[a-z]{1,14}|[A-Z]{1,14})$/.test(text) && !UNPRONOUNCEABLE.test(text);
}

/** Chance changes between small letters, capitals and digits far more often than words do. */
function changesOften(text: string): boolean {
  return (text.match(/[A-Z]?[a-z]+|[A-Z]+|\d+/g)?.length ?? 0) * 3.5 >= text.length;
}

const UUID = /\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b/gi;

/** The long stretches of `text` that nobody would have typed: keys, tokens and digests. */
export function randomParts(text: string): string[] {
  const runs = (text.match(/[A-Za-z\d]{16,}/g) ?? []).filter(
    (run) => /[a-z]/i.test(run) && (changesOften(run) || UNPRONOUNCEABLE.test(run) || /^[\da-f]{24,}$/i.test(run)),
  );
  if (runs.length > 0) return runs;
  const words = (text.match(/\S{16,}/g) ?? []).filter(
    (word) => /[a-z]/.test(word) && /[A-Z]/.test(word) && changesOften(word),
  );
  return [...words, ...(text.match(UUID) ?? [])];
}
