import { isDict, str } from '@brine/value';
import { tokenOf } from './access.ts';
import type { Api } from './api.ts';
import { checkClient } from './clients.ts';
import { streamEvents } from './events.ts';
import { type App, answer, type Exchange, readBody } from './http.ts';

const JOB = '/jobs/:jid{[0-9]{20}}';
const JSON_HEADERS = { 'Content-Type': 'application/json', 'Cache-Control': 'no-store' };
const WHEEL_VIEWS = ['keys', 'changed-grains'];

/** A POST is for a query that is too long for an address. */
async function queryOf(c: Exchange): Promise<Record<string, string>> {
  const body = c.req.method === 'POST' ? await readBody(c) : null;
  return isDict(body) ? Object.fromEntries(Array.from(body, (pair) => pair.map(str))) : c.req.query();
}

/** What the console reads, and the few things that it does which Salt's API lacks. */
export function routeViews(app: App, api: Api): void {
  const { access } = api;
  app.on(['GET', 'POST'], '/views/:name', (c) =>
    access.use(c, tokenOf(c), async ({ master }) => {
      const name = c.req.param('name');
      // They tell what runners and wheel functions tell, so they are off where those are.
      if (name !== 'session') checkClient(WHEEL_VIEWS.includes(name) ? 'wheel' : 'runner', api);
      return c.body(await master.ask('view.read', { name, query: await queryOf(c) }), 200, JSON_HEADERS);
    }),
  );
  app.get('/functions/:name?', async (c) => {
    await access.check(c);
    const { declarationOf, functionNames } = await import('./functions.ts');
    const name = c.req.param('name');
    return c.body(JSON.stringify(await (name ? declarationOf(name) : functionNames())), 200, JSON_HEADERS);
  });
  app.get(`${JOB}/progress`, (c) => {
    checkClient('runner', api);
    return streamEvents(c, api, tokenOf(c), ({ master }) => master.ask('view.follow', { jid: c.req.param('jid') }));
  });
  app.post(`${JOB}/kill`, (c) =>
    access.use(c, tokenOf(c), async ({ master }) =>
      answer(c, { return: [await master.ask('job.kill', { jid: c.req.param('jid') })] }),
    ),
  );
}
