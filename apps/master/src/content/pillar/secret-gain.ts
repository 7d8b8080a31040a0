import { findSecretSpans, randomParts, type SecretNames, Secrets } from '@brine/runtime';
import type { CompiledPillar } from '@brine/sdk';
import { repr, str, type Value } from '@brine/value';

/** A secret that a pillar gives. */
export interface Grant {
  text: string;
  /** List positions are left out, since they shift. */
  path: string;
  /** It only looks random. */
  guessed: boolean;
}

/** Errs on the wide side: a secret that slips through is lost, and a false alarm costs one approval. */
export function grantsOf({ data, secrets }: CompiledPillar, names: SecretNames): Grant[] {
  const byOrigin = new Secrets(secrets);
  const exactly = new Set(byOrigin.list());
  const grants: Grant[] = [];
  names.walk(data, (value, place) => {
    if (value === null || typeof value === 'boolean') return;
    const path = place.path.map((key) => repr(key)).join('/');
    const grant = (texts: string[], guessed = false): void => {
      for (const text of texts) grants.push({ text, path, guessed });
    };
    const text = value instanceof Uint8Array ? Buffer.from(value).toString('base64') : str(value);
    const isExempt = place.option === 'not_secret_keys';
    if (names.isSecret(place, value) || exactly.has(text.trim())) grant([text]);
    else if (!isExempt && value instanceof Uint8Array) grant([text], true);
    else if (!isExempt) grant(findSecretSpans(text).map(({ start, end }) => text.slice(start, end)));
    grant(byOrigin.containedIn(text));
    // In a table of tokens, the keys are the secrets.
    if (!isExempt) grant([text, ...place.path.map(str)].flatMap(randomParts), true);
  });
  return grants;
}

/** The random-looking parts of what a minion itself has sent, which a pillar may hand back to it. */
export function echoesOf(sent: Value, names: SecretNames): Set<string> {
  const echoes = new Set<string>();
  names.walk(sent, (value, { path }) => {
    for (const part of [value, ...path].map(str).flatMap(randomParts)) echoes.add(part);
  });
  return echoes;
}

/** Those of `grants` whose value is new. An echo counts only for a guess, or a minion could try out passwords. */
export function gainsOver(grants: readonly Grant[], allowed: readonly Grant[], echoes: ReadonlySet<string>): Grant[] {
  const known = new Set(allowed.map(({ text }) => text));
  return grants.filter(({ text, guessed }) => !known.has(text) && !(guessed && echoes.has(text)));
}
