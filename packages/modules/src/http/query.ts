import { isUtf8 } from 'node:buffer';
import type { IncomingMessage } from 'node:http';
import { pipeline } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { createGunzip } from 'node:zlib';
import { type Args, ArgumentError, type Context, ExecutionError, optionsOf, type Param, param } from '@brine/sdk';
import { BrineError, Dict, isDict, isNumber, str, toNumber, type Value } from '@brine/value';
import { fileNotFound } from '../file/functions/reading.ts';
import { readBytes, splitLines } from '../shared/fs/text.ts';
import { replaceFile } from '../shared/fs/write.ts';
import { HttpError, type HttpRequest, openUrl, unreachable } from '../shared/http/client.ts';
import { basicAuthorization } from '../shared/http/route.ts';
import { parseHttpUrl, redactUrl } from '../shared/http/url.ts';

const MAX_BODY_BYTES = 256 * 1024 * 1024;
const renderer = (file: string): Param<string | undefined> =>
  param.text(`The renderers for \`${file}\`. Default: the \`renderer\` option.`).optional().unlessEmpty();

export const requestParams = {
  method: param.text('The method.').default('GET'),
  params: param.dict('Added to the query string.').optional(),
  data: param.value('The body. A mapping is sent as a form.').default(null),
  data_file: param.text('A file that holds the body.').optional().unlessEmpty(),
  header_dict: param.dict('Headers.').optional(),
  header_list: param.texts('Headers, each as `Name: value`.').default([]).unlessEmpty(),
  header_file: param.text('A file of headers, one a line.').optional().unlessEmpty(),
  username: param.text('For basic authentication.').optional().unlessEmpty(),
  password: param.text('For basic authentication.').optional(),
  verify_ssl: param.flag("Check an https server's certificate.").optional(),
  ca_bundle: param.text("A PEM file of authorities to trust. Default: the machine's.").optional().unlessEmpty(),
  cert: param.texts('A PEM file with a client certificate and its key, or the two files.').default([]).unlessEmpty(),
  agent: param.text('The User-Agent.').optional(),
  opts: param.dict('Options, such as `http_request_timeout`, for this request alone.').optional(),
  decode: param.flag('Parse the answer, and give it as `dict`.').default(false),
  decode_type: param
    .choice(['auto', 'json', 'yaml', 'plain'], 'How to parse it. `auto` goes by its Content-Type.')
    .default('auto'),
  decode_body: param.flag('With False, the body stays bytes.').default(true),
  headers: param.flag('Also give the headers of the answer.').default(false),
  text: param.flag('Also give the body as `text`.').default(false),
  text_out: param.text('Also write the body to this file.').optional().unlessEmpty(),
  raise_error: param.flag('With False, an error status is an answer like any other.').default(true),
  backend: param.text('There is one client. As in Salt, `formdata` needs this to be `requests`.').optional(),
  hide_fields: param.ignored('Requests are not logged.'),
  data_render: param.flag('Render `data_file` first.').default(false),
  data_renderer: renderer('data_file'),
  header_render: param.flag('Render `header_file` first.').default(false),
  header_renderer: renderer('header_file'),
  template_dict: param.dict('Variables for those two templates.').optional(),
  cookies: param.ignored("Salt's default client sends no cookie from its jar either. Send a Cookie header."),
  persist_session: param.unsupported("Salt sends one server's session to every other. Send a Cookie header"),
  auth: param.texts('A list of `username` and `password`.').secret().default([]).unlessEmpty(),
  formdata: param.flag('Send the body as a file in a multipart form.').default(false),
  formdata_fieldname: param.text("The form's field.").optional().unlessEmpty(),
  formdata_filename: param.text("The file's name in the form.").optional().unlessEmpty(),
  headers_out: param.text('Also write the headers of the answer to this file.').optional().unlessEmpty(),
  decode_out: param.text('With `decode`, also write the body to this file.').optional().unlessEmpty(),
};
type QueryArgs = Args<typeof requestParams>;

export type Answer = {
  body?: string | Uint8Array;
  text?: string | Uint8Array;
  status?: number;
  error?: string;
  headers?: Dict;
  dict?: Value;
};

function formOf(fields: Dict): string {
  const pairs = [...fields].flatMap(([name, value]) =>
    [value].flat().map((item): [string, string] => [str(name), str(item)]),
  );
  return new URLSearchParams(pairs).toString();
}

async function requiredFile(path: string): Promise<Buffer> {
  const content = await readBytes(path);
  if (!content) throw fileNotFound(path);
  return content;
}

async function rendered(context: Context, path: string, pipeline: string | undefined, args: QueryArgs): Promise<Value> {
  const { renderData } = await import('@brine/render');
  const text = (await requiredFile(path)).toString();
  const request = { text, path, saltenv: context.saltenv, defaultPipeline: pipeline, variables: args.template_dict };
  return (await renderData(context, request)).data;
}

async function bodyOf(context: Context, args: QueryArgs): Promise<Uint8Array | string | undefined> {
  const { data_file } = args;
  if (data_file && !args.data_render) return requiredFile(data_file);
  const data = data_file ? await rendered(context, data_file, args.data_renderer, args) : args.data;
  if (data === null || data instanceof Uint8Array) return data ?? undefined;
  return isDict(data) ? formOf(data) : str(data);
}

async function contentOf(context: Context, args: QueryArgs): Promise<{ body?: Uint8Array | string; type: string }> {
  const body = await bodyOf(context, args);
  if (!args.formdata || (args.backend ?? context.options.backend) !== 'requests') {
    return { body, type: 'application/x-www-form-urlencoded' };
  }
  if (!args.formdata_fieldname) throw new ArgumentError('formdata_fieldname is required when formdata=True');
  const form = new FormData();
  form.set(args.formdata_fieldname, new Blob([Buffer.from(body ?? '')]), args.formdata_filename);
  const encoded = new Response(form);
  return { body: Buffer.from(await encoded.arrayBuffer()), type: encoded.headers.get('content-type') ?? '' };
}

async function headerFileLines(context: Context, args: QueryArgs): Promise<string[]> {
  const { header_file: path } = args;
  if (!path) return [];
  if (!args.header_render) return splitLines((await requiredFile(path)).toString());
  const data = await rendered(context, path, args.header_renderer, args);
  return isDict(data)
    ? Array.from(data, ([name, value]) => `${str(name)}: ${str(value)}`)
    : splitLines(str(data ?? ''));
}

async function requestOf(context: Context, args: QueryArgs): Promise<HttpRequest> {
  const { body, type } = await contentOf(context, args);
  const headers = new Map<string, string>([['accept-encoding', 'gzip']]);
  if (body !== undefined) headers.set('content-type', type).set('content-length', `${Buffer.byteLength(body)}`);
  if (args.agent) headers.set('user-agent', args.agent);
  const [username, password] = args.auth.length > 0 ? args.auth : [args.username, args.password];
  if (username) headers.set('authorization', basicAuthorization(username, password));
  const lines = [...(await headerFileLines(context, args)), ...args.header_list];
  for (const [, name = '', value = ''] of lines.map((line) => /^([^:]+):(.*)$/s.exec(line) ?? [])) {
    if (name) headers.set(name.trim().toLowerCase(), value.trim());
  }
  for (const [name, value] of args.header_dict ?? []) headers.set(str(name).toLowerCase(), str(value));
  const tls = { verify: args.verify_ssl, caBundle: args.ca_bundle, certificate: args.cert[0], key: args.cert[1] };
  return { method: args.method.toUpperCase(), headers: Object.fromEntries(headers), body, tls };
}

async function readBody(response: IncomingMessage): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  // A failure reaches the reader through the last stream.
  const plain =
    response.headers['content-encoding'] === 'gzip' ? pipeline(response, createGunzip(), () => {}) : response;
  for await (const chunk of plain) {
    size += chunk.length;
    if (size > MAX_BODY_BYTES)
      throw new HttpError(`the answer is larger than ${MAX_BODY_BYTES / 2 ** 20} MiB; use cp.get_url`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

async function parseBody(url: string, text: string, type: string): Promise<Value> {
  try {
    if (type.includes('json')) return (await import('@brine/value/json')).parseJson(text);
    return (await import('@brine/value/yaml')).parseYaml(text);
  } catch (cause) {
    if (!(cause instanceof BrineError)) throw cause;
    throw new ExecutionError(`Cannot decode the answer of ${redactUrl(url)} as ${type}: ${cause.message}`, { cause });
  }
}

const titleCase = (name: string): string => name.replace(/\b[a-z]/g, (letter) => letter.toUpperCase());

async function answerOf(
  context: Context,
  url: string,
  args: QueryArgs,
  response: IncomingMessage,
  bytes: Buffer,
): Promise<Answer> {
  const { statusCode: status = 0, statusMessage, headers } = response;
  const body = args.decode_body && isUtf8(bytes) ? bytes.toString() : bytes;
  if (args.raise_error && status >= 300) return { status, error: `HTTP ${status}: ${statusMessage}`, body };
  if (args.text_out) await replaceFile(context, args.text_out, bytes);
  const type = args.decode_type === 'auto' ? (headers['content-type'] ?? 'json') : args.decode_type;
  if (args.decode && /[/+]xml/.test(type))
    throw new ExecutionError(`${redactUrl(url)} answered with XML, which Brine does not decode`);
  const structured = args.decode && /json|yaml/.test(type);
  const named = Object.entries(headers).map(([name, value]) => [titleCase(name), [value].flat().join(',')] as const);
  if (args.decode && args.decode_out) await replaceFile(context, args.decode_out, bytes);
  if (args.headers_out) {
    const listing = named.map(([name, value]) => `${name}: ${value}\n`).join('');
    await replaceFile(context, args.headers_out, Buffer.from(listing));
  }
  return {
    body,
    status,
    headers: args.headers ? new Dict(named) : undefined,
    dict: structured ? await parseBody(url, new TextDecoder().decode(bytes), type) : undefined,
    text: args.text || (args.decode && !structured) ? body : undefined,
  };
}

/** As in Salt, a failed request is an answer with `error`, and the status 0 if the server never gave one. */
export async function query(job: Context, address: string, args: QueryArgs): Promise<Answer> {
  const opts = new Dict([...job.opts, ...(args.opts ?? [])]);
  const configured = optionsOf(opts).http_request_timeout;
  const seconds = isNumber(configured) ? toNumber(configured) : 3600;
  const deadline = AbortSignal.timeout(Math.ceil(seconds * 1000));
  const context = job.derive({ opts, signal: AbortSignal.any([job.signal, deadline]) });
  const url = parseHttpUrl(context, address);
  if (args.params?.size) url.search += (url.search && '&') + formOf(args.params);
  const request = await requestOf(context, args);
  try {
    const response = await openUrl(context, url.href, { ...request, timeoutSeconds: seconds }).catch(renamed);
    const bytes = await readBody(response).catch((cause: unknown) => Promise.reject(unreachable(address, cause)));
    return await answerOf(job, address, args, response, bytes);
  } catch (error) {
    job.signal.throwIfAborted();
    if (deadline.aborted)
      return { status: 0, error: `Cannot fetch ${redactUrl(address)}: no answer within ${seconds} s` };
    if (error instanceof HttpError) return { status: 0, error: error.message };
    throw error;
  }

  /** The message names the URL as it was given, without `params`, which may hold a key. */
  function renamed(error: unknown): never {
    throw error instanceof HttpError ? unreachable(address, error.cause) : error;
  }
}

export const waitParams = {
  request_interval: param.number('Seconds between tries.').default(1),
};

/** Tries until `accept` is content or the time is up, and gives the last answer. */
export async function queryUntil(
  context: Context,
  url: string,
  args: QueryArgs & { wait_for: number; request_interval: number },
  accept: (answer: Answer) => boolean,
): Promise<Answer> {
  const end = performance.now() + args.wait_for * 1000;
  for (;;) {
    const answer = await query(context, url, args);
    if (accept(answer) || performance.now() >= end) return answer;
    await sleep(args.request_interval * 1000, undefined, { signal: context.signal });
  }
}
