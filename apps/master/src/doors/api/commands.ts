import type { Credentials } from '@brine/protocol/admin';
import { Dict, dict, isDict, type PlainRecord, str, traverse, type Value } from '@brine/value';
import { credentialsIn, tokenOf } from './access.ts';
import type { Api } from './api.ts';
import { CLIENTS, runChunk } from './clients.ts';
import { type App, answer, type Exchange, readChunks } from './http.ts';
import { routeRollouts } from './rollouts.ts';

async function tarOf(files: Record<string, string>): Promise<Uint8Array<ArrayBuffer>> {
  const { Header } = await import('tar/header');
  const blocks = Object.entries(files).flatMap(([path, text]) => {
    const head = Buffer.alloc(512);
    const content = Buffer.from(text);
    new Header({ path, type: 'File', mode: 0o600, uid: 0, gid: 0, size: content.length, mtime: new Date() }).encode(
      head,
    );
    return [head, content, Buffer.alloc(-content.length & 511)];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

/** The endpoints that run something. */
export function routeCommands(app: App, api: Api): void {
  async function runAll(c: Exchange, chunks: Dict[], credentialsFor: (chunk: Dict) => Credentials): Promise<Value[]> {
    const results: Value[][] = [];
    for (const chunk of chunks) results.push(await runChunk(chunk, credentialsFor(chunk), c, api));
    return results.flat();
  }
  async function runBody(c: Exchange, client?: string): Promise<Value[]> {
    // A stranger's body is not parsed.
    await api.access.check(c);
    const chunks = await readChunks(c);
    for (const chunk of client ? chunks : []) chunk.set('client', client ?? null);
    return runAll(c, chunks, () => tokenOf(c));
  }
  const runOne = async (c: Exchange, chunk: PlainRecord, credentials: Credentials = tokenOf(c)): Promise<Value> =>
    (await runChunk(dict(chunk), credentials, c, api))[0] ?? null;
  const at = (value: Value, ...path: string[]): Value => traverse(value, path) ?? null;

  app.get('/', (c) => answer(c, { return: 'Welcome', clients: [...CLIENTS.keys()] }));
  app.post('/', async (c) => answer(c, { return: await runBody(c) }));
  app.post('/run', async (c) => answer(c, { return: await runAll(c, await readChunks(c), credentialsIn) }));

  app.get('/keys/:mid?', async (c) => {
    const match = c.req.param('mid');
    const result = await runOne(c, { client: 'wheel', fun: match ? 'key.finger' : 'key.list_all', match });
    return answer(c, { return: at(result, 'data', 'return') });
  });
  app.post('/keys', async (c) => {
    const [body] = await readChunks(c);
    const id_ = body.get('mid');
    const force = body.get('force');
    const result = await runOne(c, { client: 'wheel', fun: 'key.gen_accept', id_, force }, credentialsIn(body));
    const key = at(result, 'data', 'return', 'priv');
    if (key === null)
      return answer(c, { status: 409, return: 'That id has a key. Send force=True to replace it.' }, 409);
    const name = `saltkeys-${str(id_ ?? null).replace(/[^\w.-]/g, '_')}.tar`;
    return c.body(await tarOf({ 'brine_identity.key': str(key) }), 200, {
      'Content-Type': 'application/x-tar',
      'Content-Disposition': `attachment; filename="${name}"`,
      'Cache-Control': 'no-store',
    });
  });
  if (!api.config.settings.api.enable_sessions) return;

  routeRollouts(app, api);
  app.get('/minions/:mid?', async (c) =>
    answer(c, { return: [await runOne(c, { client: 'local', tgt: c.req.param('mid') ?? '*', fun: 'grains.items' })] }),
  );
  app.post('/minions', async (c) => {
    const started = await runBody(c, 'local_async');
    const jids = started.map((job) => at(job, 'jid')).filter((jid) => jid !== null);
    return answer(c, { return: started, _links: { jobs: jids.map((jid) => ({ href: `/jobs/${str(jid)}` })) } }, 202);
  });
  app.get('/jobs', async (c) => answer(c, { return: [await runOne(c, { client: 'runner', fun: 'jobs.list_jobs' })] }));
  app.get('/jobs/:jid', async (c) => {
    const info = await runOne(c, { client: 'runner', fun: 'jobs.list_job', jid: c.req.param('jid') });
    const results = at(info, 'Result');
    const returns = Array.from(isDict(results) ? results : [], ([id, entry]): [Value, Value] => [
      id,
      at(entry, 'return'),
    ]);
    return answer(c, { info: [info], return: [new Dict(returns)] });
  });
}
