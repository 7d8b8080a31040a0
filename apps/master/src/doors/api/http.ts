import { Refusal } from '@brine/runtime';
import { Dict, isDict, ParseError, type Plain, str, toValue, type Value } from '@brine/value';
import { parseArgument } from '@brine/value/arguments';
import { dumpJson, parseJson } from '@brine/value/json';
import { dumpYaml, parseYaml } from '@brine/value/yaml';
import type { HttpBindings } from '@hono/node-server';
import type { Context, Hono } from 'hono';
import { accepts } from 'hono/accepts';
import type { ContentfulStatusCode } from 'hono/utils/http-status';

export interface Env {
  Bindings: HttpBindings;
  /** `user` is who asked, once the master has said so. */
  Variables: { user?: string };
}
export type App = Hono<Env>;
export type Exchange = Context<Env>;

const JSON_TYPE = 'application/json';
const YAML_TYPES = ['application/x-yaml', 'application/yaml', 'text/yaml'];
const FORM_TYPE = 'application/x-www-form-urlencoded';

export const badRequest = (message: string): Refusal => new Refusal('bad-request', message);

/** An IPv4 client of an IPv6 socket has its usual form. */
export const addressOf = (c: Exchange): string =>
  (c.env.incoming.socket.remoteAddress ?? '').replace(/^::ffff:(?=\d+\.)/, '');

export const toJson = (value: Plain): string =>
  dumpJson(toValue(value), { fallback: (odd) => (odd instanceof Uint8Array ? Buffer.from(odd).toString() : str(odd)) });

/** In JSON, or in YAML for a client that prefers it. */
export function answer(c: Exchange, value: Plain, status: ContentfulStatusCode = 200): Response {
  const type = accepts(c, { header: 'Accept', supports: [JSON_TYPE, ...YAML_TYPES], default: JSON_TYPE });
  const text = type === JSON_TYPE ? toJson(value) : dumpYaml(toValue(value), { flowStyle: false });
  return c.body(text, status, { 'Content-Type': type, 'Cache-Control': 'no-store' });
}

/** A field that is empty is left out, and one that is repeated becomes a list. `arg` and `kwarg` are read as on a command line. */
function parseForm(text: string): Dict {
  const fields = new Map<string, Value[]>();
  for (const [name, value] of new URLSearchParams(text)) {
    if (value === '') continue;
    const values = fields.get(name) ?? [];
    values.push(name === 'arg' || name === 'kwarg' ? parseArgument(value) : value);
    fields.set(name, values);
  }
  return new Dict(
    Array.from(fields, ([name, values]) => [name, values.length > 1 || name === 'arg' ? values : (values[0] ?? null)]),
  );
}

/** None for an empty body. Plain text is JSON if it can be, as a browser's `fetch` labels JSON so. */
export async function readBody(c: Exchange): Promise<Value> {
  const text = await c.req.text();
  const type = c.req.header('Content-Type')?.split(';')[0]?.trim().toLowerCase() ?? 'none';
  if (text === '') return null;
  if (type === FORM_TYPE) return parseForm(text);
  const isYaml = YAML_TYPES.includes(type);
  if (!isYaml && type !== JSON_TYPE && type !== 'text/plain')
    throw new Refusal('bad-type', `The Content-Type must be ${JSON_TYPE}, ${YAML_TYPES[0]} or ${FORM_TYPE}`);
  try {
    return isYaml ? parseYaml(text) : parseJson(text);
  } catch (error) {
    if (!(error instanceof ParseError)) throw error;
    if (type === 'text/plain') return text;
    throw badRequest(`Invalid ${isYaml ? 'YAML' : 'JSON'} document: ${error.message}`);
  }
}

/** Salt's lowstate: a list of mappings, or one. */
export async function readChunks(c: Exchange): Promise<[Dict, ...Dict[]]> {
  const body = await readBody(c);
  const [first = null, ...others] = Array.isArray(body) ? body : [body];
  if (isDict(first) && others.every(isDict)) return [first, ...others];
  throw badRequest('The body must be a mapping, or a list of mappings');
}
