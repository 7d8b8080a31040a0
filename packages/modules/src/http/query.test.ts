import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { type PlainRecord, toJs } from '@brine/value';
import { expect, onTestFinished, test } from 'vitest';
import { scratch, serve } from '../file/testing/tree.ts';
import { runState } from '../testing/context.ts';

const echo = (): Promise<string> =>
  serve(async (request, response) => {
    const { method, url, headers } = request;
    const seen = { method, url, body: await text(request), auth: headers.authorization, key: headers['x-key'] };
    response.writeHead(url === '/no' ? 404 : 200, { 'content-type': 'application/json', 'content-encoding': 'gzip' });
    response.end(gzipSync(JSON.stringify(seen)));
  });

const query = async (url: string, args: PlainRecord = {}, opts = {}) =>
  toJs(await scratch({ opts }).context.call('http.query', [url], args));

test.each<[PlainRecord, object]>([
  [{ params: { q: 'a b' } }, { method: 'GET', url: '/?q=a+b' }],
  [
    { method: 'post', data: { a: 1, b: '&' } },
    { method: 'POST', body: 'a=1&b=%26' },
  ],
  [
    { method: 'DELETE', data: 'é', header_list: ['X-Key: k'] },
    { body: 'é', key: 'k' },
  ],
  [{ username: 'me', password: 'pw' }, { auth: 'Basic bWU6cHc=' }],
  [{ auth: ['me', 'pw'], cookies: true, params: '', header_dict: false }, { auth: 'Basic bWU6cHc=' }],
  [
    { method: 'POST', data: 'x', backend: 'requests', formdata: true, formdata_fieldname: 'f', formdata_filename: 'a' },
    { body: expect.stringMatching(/name="f"; filename="a"\r\n.*\r\n\r\nx\r\n/) },
  ],
])('http.query sends %j', async (args, seen) => {
  expect(await query(await echo(), { ...args, decode: true, status: true })).toMatchObject({ status: 200, dict: seen });
});

test('http.query renders its files, and writes the answer to others', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'brine-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const [data_file, header_file, decode_out, headers_out] = ['a', 'b', 'c', 'd'].map((name) => join(folder, name));
  writeFileSync(data_file as string, 'n={{ n + 1 }}');
  writeFileSync(header_file as string, 'X-Key: k{{ n }}');
  const rendering = { data_render: true, data_renderer: 'jinja', header_render: true, template_dict: { n: 1 } };
  const files = { data_file, header_file, decode_out, headers_out };
  await query(await echo(), { method: 'POST', decode: true, ...rendering, ...files });
  expect(JSON.parse(readFileSync(decode_out as string, 'utf8'))).toMatchObject({ body: 'n=2', key: 'k1' });
  expect(readFileSync(headers_out as string, 'utf8')).toContain('Content-Type: application/json\n');
});

test('http.query with test=True sends nothing to its URL', async () => {
  const url = await serve(() => expect.unreachable());
  expect(await query(url, { method: 'DELETE', test: true })).toEqual({});
  expect(await query(url, { test: true, test_url: await echo() })).toMatchObject({ test: true });
});

test('a failed request is an answer with an error', async () => {
  expect(await query(`${await echo()}/no`)).toMatchObject({ status: 404, error: 'HTTP 404: Not Found' });
  const rude = await serve((request) => request.destroy());
  expect(await query(rude.replace('//', '//me:hunter2@'), { params: { key: 'hunter2' } })).toEqual({
    error: `Cannot fetch ${rude.replace('//', '//<redacted>@')}: socket hang up`,
  });
  expect(await query(await serve(() => {}), {}, { http_request_timeout: 0.05 })).toEqual({
    error: expect.stringMatching(/no answer/),
  });
});

test('a redirect to another origin drops credentials', async () => {
  const other = await echo();
  const first = await serve((_, response) => response.writeHead(302, { location: other }).end());
  const answer = await query(first, { username: 'me', header_dict: { 'X-Key': 'k' }, decode: true });
  expect((answer as { dict: object }).dict).toEqual({ method: 'GET', url: '/', body: '' });
});

test('proxy_host is used, except for the hosts of no_proxy', async () => {
  const [proxy, origin] = [new URL(await echo()), await serve((_, response) => response.end('"direct"'))];
  const opts = { proxy_host: proxy.hostname, proxy_port: Number(proxy.port) };
  expect(await query(`${origin}/a`, { decode: true }, opts)).toMatchObject({ dict: { url: `${origin}/a` } });
  expect(await query(origin, { decode: true }, { ...opts, no_proxy: ['127.0.0.1'] })).toMatchObject({ dict: 'direct' });
});

test('a certificate must be trusted, unless verify_ssl is off', async () => {
  const { sh, out } = scratch();
  sh(
    'cd out; openssl req -x509 -newkey ed25519 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert 2>&1',
  );
  const server = createServer({ key: readFileSync(out('key')), cert: readFileSync(out('cert')) }, (_, response) =>
    response.end('ok'),
  );
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => void server.close());
  const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
  expect(await query(url)).toEqual({ error: expect.stringMatching(/self-signed/) });
  expect(await query(url, { ca_bundle: out('cert') })).toEqual({ body: 'ok' });
  expect(await query(url, { verify_ssl: false })).toEqual({ body: 'ok' });
});

test('the states send nothing in a dry run, judge the answer, and wait for a good one', async () => {
  let requests = 0;
  const name = await serve((_, response) => response.writeHead(++requests < 3 ? 503 : 200).end('ready'));
  const { context, apply } = scratch();
  expect(await runState(context, 'http.query', { name, status: 200 }, { test: true })).toMatchObject({ result: null });
  expect(await apply('http.query', { name, status: 200 })).toMatchObject({
    result: false,
    comment: expect.stringMatching(/503/),
  });
  const waited = await apply(
    'http.wait_for_successful_query',
    {
      name,
      match: 'ready',
      status: 200,
      request_interval: 0.01,
    },
    { replan: false },
  );
  expect([waited.result, requests]).toEqual([true, 3]);
});
