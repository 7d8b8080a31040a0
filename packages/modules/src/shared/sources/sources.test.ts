import { hashBytes } from '@brine/runtime';
import { expect, test } from 'vitest';
import { scratch, serve } from '../../file/testing/tree.ts';

const BODY = 'payload\n';
const SUM = hashBytes(BODY);
const OTHER = hashBytes('other');

async function site(sums = '') {
  const requests: string[] = [];
  const origin = await serve(({ url = '', headers }, response) => {
    const fresh = headers['if-none-match'] === '"v1"';
    requests.push(fresh ? `${url} unchanged` : url);
    if (url === '/sums') response.end(sums);
    else if (url === '/moved') response.writeHead(302, { location: '/app' }).end();
    else if (url === '/loop') response.writeHead(302, { location: '/loop' }).end();
    else if (url === '/cut') response.writeHead(200, { 'content-length': 99 }).write('part', () => response.destroy());
    else if (url === '/app') response.writeHead(fresh ? 304 : 200, { etag: '"v1"' }).end(BODY);
    else response.writeHead(url === '/broken' ? 500 : 404).end();
  });
  return { ...scratch(), origin, requests };
}

test.each([SUM, `sha256=${SUM.toUpperCase()}`, `md5=${hashBytes(BODY, 'md5')}`])(
  'with the source_hash %s, a right file needs no request',
  async (source_hash) => {
    const { converge, origin, out, requests, tree } = await site();
    await converge('file.managed', { name: out('f'), source: `${origin}/moved`, source_hash });
    expect(tree()).toEqual({ f: BODY });
    expect(requests).toEqual(['/moved', '/app']);
  },
);

test.each([
  `${SUM}\n`,
  `${OTHER}  app.sig\r\n${SUM} *app\r\n`,
  `${OTHER}  ./dist/myapp\n${SUM}  ./dist/app\n`,
  `SHA256 (other) = ${OTHER}\nSHA256 (app) = ${SUM}\n`,
  `other ${OTHER}\napp sha256=${SUM}\n`,
])('a checksum file can read %j', async (sums) => {
  const { converge, origin, out, tree } = await site(sums);
  await converge('file.managed', { name: out('f'), source: `${origin}/app`, source_hash: `${origin}/sums` });
  expect(tree()).toEqual({ f: BODY });
});

test.each<[string, Record<string, string | boolean>, RegExp]>([
  ['/app', {}, /Unable to verify/],
  ['/app', { source_hash: OTHER }, /does not match/],
  ['/app', { source_hash: 'sha256=abc' }, /format is invalid/],
  ['/gone', { skip_verify: true }, /HTTP 404/],
  ['/cut', { skip_verify: true }, /Cannot fetch/],
  ['/loop', { skip_verify: true }, /redirects more than/],
])('%s with %j fails, caches nothing and shows no password', async (path, args, message) => {
  const { refusal, origin, out, sh } = await site();
  const comment = await refusal('file.managed', {
    name: out('f'),
    source: origin.replace('//', '//me:hunter2@') + path,
    ...args,
  });
  expect(comment).toMatch(message);
  expect(comment).not.toContain('hunter2');
  expect(sh('find . -type f')).toBe('');
});

test('a list passes over a missing source, but not over a broken server', async () => {
  const { converge, refusal, origin, out } = await site();
  const args = (first: string) => ({
    name: out(first),
    source: [`${origin}/${first}`, { [`${origin}/app`]: SUM }],
    source_hash: OTHER,
  });
  await converge('file.managed', args('gone'));
  expect(await refusal('file.managed', args('broken'))).toMatch(/HTTP 500/);
});

test('use_etag fetches the body once', async () => {
  const { converge, origin, out, requests } = await site();
  await converge('file.managed', { name: out('f'), source: `${origin}/app`, use_etag: true });
  expect(requests).toEqual(['/app', '/app unchanged', '/app unchanged']);
});

test('keep_source: False leaves nothing in the cache', async () => {
  const { converge, origin, out, sh } = await site();
  await converge('file.managed', { name: out('f'), source: `${origin}/app`, source_hash: SUM, keep_source: false });
  expect(sh('find cache -type f')).toBe('');
});

test.each(['http', 'salt'])('file.cached and file.not_cached keep and drop a copy of a %s URL', async (scheme) => {
  const { converge, origin, sh } = await site();
  sh('echo payload >states/app');
  const name = scheme === 'http' ? `${origin}/app` : 'salt://app';
  await converge('file.cached', { name, source_hash: SUM });
  expect(sh('find cache -type f -exec cat {} +')).toBe(BODY);
  await converge('file.not_cached', { name });
  expect(sh('find . -type f')).toBe('./states/app\n');
});
