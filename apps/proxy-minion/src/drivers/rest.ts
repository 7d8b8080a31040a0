import { readFile } from 'node:fs/promises';
import { errorCode } from '@brine/runtime';
import { httpModule, sendHttp } from '@brine/runtime/http';
import { bindArguments, param } from '@brine/sdk';
import { Dict, equals, isDict, messageOf, str, type Value } from '@brine/value';
import { dumpJson, parseJson } from '@brine/value/json';
import { diffOf } from '../diff.ts';
import {
  DeviceError,
  type Driver,
  type DriverEnvironment,
  type Edit,
  PartialChangeError,
  type Session,
} from '../driver.ts';
import { readSettings } from '../settings.ts';

const MAX_REPLY_BYTES = 64 * 2 ** 20;

const SETTINGS = {
  url: param.text("The base of the device's API."),
  username: param.text('For basic authentication.').optional(),
  password: param.text('Its password.').alias('passwd').default(''),
  token: param.text('A bearer token.').optional(),
  headers: param.dict('Further headers.').default(new Dict()),
  verify_ssl: param.flag("Check the device's certificate.").default(true),
  ca_file: param.text("Certificates to trust, on the proxy's machine.").optional(),
  ping_path: param.text('Answers 2xx if the device is well.').default(''),
  facts_path: param.text('Gives a JSON object of facts.').optional(),
  config_path: param.text('The configuration as JSON: GET reads it, and PUT replaces it.').optional(),
};

const REQUEST = {
  path: param.text('Below `url`.'),
  method: param.text('The HTTP method.').default('GET'),
  data: param.value('Sent as JSON.').optional(),
};

type Request = (method: string, path: string, data?: Value) => Promise<string>;

type Client = Pick<Session, 'closed' | 'close'> & { request: Request };

async function openClient(settings: Dict, { timeoutMs }: DriverEnvironment): Promise<Client> {
  const { url, username, password, token, headers: extra, verify_ssl, ca_file } = readSettings(SETTINGS, settings);
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) throw new DeviceError('proxy:url must be an http(s):// URL');
  const base = new URL(url.replace(/\/?$/, '/'));
  const transport = httpModule(base.protocol === 'https:');
  const ca = ca_file ? await readFile(ca_file) : undefined;
  const agent = new transport.Agent({ keepAlive: true, maxSockets: 1, rejectUnauthorized: verify_ssl, ca });
  const headers = {
    accept: 'application/json',
    'content-type': 'application/json',
    ...(token && { authorization: `Bearer ${token}` }),
    ...Object.fromEntries(Array.from(extra, ([name, value]) => [str(name).toLowerCase(), str(value)])),
  };
  const auth = username === undefined ? undefined : `${username}:${password}`;

  let lose: (reason: string) => void = () => {};
  const closed = new Promise<string>((resolve) => {
    lose = resolve;
  });

  const request: Request = async (method, path, data) => {
    // Always below the base, so that the credentials go nowhere else. Redirects are not followed either.
    const target = new URL(`./${path.replace(/^\/+/, '')}`, base);
    const signal = AbortSignal.timeout(timeoutMs);
    try {
      const response = await sendHttp(target, {
        method,
        agent,
        headers,
        signal,
        ...(auth && { auth }),
        body: data === undefined ? undefined : dumpJson(data),
        repeatable: method === 'GET' || method === 'PUT',
      });
      const chunks: Buffer[] = [];
      let size = 0;
      for await (const chunk of response) {
        size += chunk.length;
        if (size > MAX_REPLY_BYTES) throw new DeviceError(`the reply is longer than ${MAX_REPLY_BYTES} bytes`);
        chunks.push(chunk);
      }
      const body = Buffer.concat(chunks).toString();
      if ((response.statusCode ?? 0) < 300) return body;
      throw new DeviceError(`${response.statusCode} ${response.statusMessage} ${body.slice(0, 500)}`.trim());
    } catch (cause) {
      const why = signal.aborted ? `no answer in ${timeoutMs / 1000} s` : messageOf(cause) || errorCode(cause);
      const message = `${method} ${target.origin}${target.pathname}: ${why}`;
      // An error status is an answer. Without one, the proxy backs off and connects anew.
      if (!(cause instanceof DeviceError)) lose(message);
      throw new DeviceError(message, { cause });
    }
  };
  return { request, closed, close: () => agent.destroy() };
}

function readJson(text: string, what: string): Value {
  try {
    return parseJson(text);
  } catch (cause) {
    throw new DeviceError(`${what} is not JSON: ${messageOf(cause)}`, { cause });
  }
}

/** RFC 7386: objects merge, `null` removes a key, and anything else is replaced. */
function mergePatch(target: Value, patch: Value): Value {
  if (!isDict(patch)) return patch;
  const merged = isDict(target) ? target.copy() : new Dict();
  for (const [key, value] of patch) {
    if (value === null) merged.delete(key);
    else merged.set(key, mergePatch(merged.get(key) ?? null, value));
  }
  return merged;
}

const print = (config: Value): string => dumpJson(config, { indent: 2, sortKeys: true, ensureAscii: false });

async function beginEdit(request: Request, path: string): Promise<Edit> {
  const read = async (): Promise<Value> => readJson(await request('GET', path), "The device's configuration");
  const running = await read();
  let candidate = running;
  return {
    async load({ text, replace }) {
      const given = text.trim() ? readJson(text, 'The configuration') : new Dict();
      candidate = replace ? given : mergePatch(candidate, given);
    },
    diff: () => diffOf(print(running), print(candidate)),
    async commit() {
      const refusal = await request('PUT', path, candidate).then(() => undefined, messageOf);
      const after = await read().catch((error) => {
        throw new PartialChangeError(
          `${refusal ?? messageOf(error)}. Whether the change took effect is not known.`,
          {},
        );
      });
      const diff = await diffOf(print(running), print(after));
      if (refusal && !diff) throw new DeviceError(refusal);
      if (!refusal && equals(after, candidate)) return { diff };
      throw new PartialChangeError(refusal ?? 'The device took the configuration, but reads back another.', { diff });
    },
  };
}

export const rest: Driver = {
  async connect(settings, environment): Promise<Session> {
    const { ping_path, facts_path, config_path } = readSettings(SETTINGS, settings);
    const { request, closed, close } = await openClient(settings, environment);
    const ping = (): Promise<string> => request('GET', ping_path);
    await ping().catch((error) => {
      close();
      throw error;
    });
    return {
      closed,
      close,
      ping,
      async facts() {
        const facts =
          facts_path === undefined ? new Dict() : readJson(await request('GET', facts_path), 'The reply to facts_path');
        if (!isDict(facts)) throw new DeviceError('The reply to facts_path is not a JSON object');
        return Object.fromEntries(Array.from(facts, ([name, value]) => [str(name), value]));
      },
      ...(config_path !== undefined && {
        config: async (source) => (source === 'running' ? request('GET', config_path) : ''),
        edit: () => beginEdit(request, config_path),
      }),
      functions: {
        async request(args) {
          const { method, path, data } = bindArguments('request', REQUEST, [], args).args;
          const body = await request(method.toUpperCase(), path, data);
          return /^\s*[[{]/.test(body) ? readJson(body, 'The reply') : body;
        },
      },
    };
  },
};
