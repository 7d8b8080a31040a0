import { connectToMaster, type MasterClient } from '@brine/command/master';
import { Dict, dict } from '@brine/value';
import { type Token, tokenOf } from './access.ts';
import type { Api } from './api.ts';
import { type App, answer, type Exchange, readBody, toJson } from './http.ts';

/** What may wait for a client that reads slowly. Past it the client misses events, and is told how many. */
const MAX_UNREAD_BYTES = 4 * 2 ** 20;
/** Keeps proxies from ending a quiet stream. */
const KEEP_ALIVE_MS = 20_000;
/** These carry the sender's session, which every listener could then use. */
const WITHHELD_HEADERS = ['x-auth-token', 'cookie'];

const frame = (tag: string, data: Dict): string =>
  `tag: ${tag.replace(/[\r\n]/g, ' ')}\ndata: ${toJson({ tag, data })}\n\n`;

/** Answers with the events that the master sends after `subscribe`, as server-sent events. */
export async function streamEvents(
  c: Exchange,
  { access }: Api,
  token: Token,
  subscribe: (client: MasterClient) => Promise<void>,
): Promise<Response> {
  let stream: ReadableStreamDefaultController<Uint8Array> | undefined;
  let skipped = 0;
  const send = (text: string): void => stream?.enqueue(Buffer.from(text));
  const hasRoom = (): boolean => (stream?.desiredSize ?? 0) > 0;
  function reportSkipped(): void {
    if (skipped === 0 || !hasRoom()) return;
    const count = skipped;
    skipped = 0;
    send(frame('salt/event/skipped', dict({ count })));
  }

  const connection = await access.connect(c, token, {
    event({ tag, data }) {
      if (hasRoom()) send(frame(tag, data));
      else skipped++;
    },
    skipped({ count }) {
      skipped += count;
      reportSkipped();
    },
  });
  const body = new ReadableStream<Uint8Array>(
    {
      start(controller) {
        stream = controller;
        send('retry: 400\n\n');
      },
      pull: reportSkipped,
      cancel() {
        stream = undefined;
        connection.close();
      },
    },
    new ByteLengthQueuingStrategy({ highWaterMark: MAX_UNREAD_BYTES }),
  );
  const keepAlive = setInterval(() => {
    if (hasRoom()) send(':\n\n');
  }, KEEP_ALIVE_MS);
  void connection.closed.then(() => {
    clearInterval(keepAlive);
    stream?.close();
    stream = undefined;
  });
  // Nobody reads the body of an answer to HEAD, or to a client that has left, so nobody would cancel it.
  if (c.env.outgoing.destroyed) connection.close();
  else c.env.outgoing.once('close', () => connection.close());
  await subscribe(connection);
  return c.body(body, 200, {
    'Content-Type': 'text/event-stream',
    'Cache-Control': 'no-store',
    'X-Accel-Buffering': 'no',
  });
}

async function fireHook(c: Exchange, { config, access }: Api, path: string): Promise<Response> {
  const isOpen = config.settings.api.webhook_disable_auth;
  const client: MasterClient = await (isOpen ? connectToMaster(config) : access.connect(c, tokenOf(c)));
  try {
    // Reactions look headers up as CherryPy spells them.
    const headers = [...c.req.raw.headers]
      .filter(([name]) => !WITHHELD_HEADERS.includes(name))
      .map(([name, value]): [string, string] => [name.replace(/\b[a-z]/g, (first) => first.toUpperCase()), value]);
    const post = (await readBody(c)) ?? new Dict();
    await client.master.ask('events.hook', { path, post, body: await c.req.text(), headers: new Dict(headers) });
    return answer(c, { success: true });
  } finally {
    client.close();
  }
}

export function routeEvents(app: App, api: Api): void {
  app.get('/events', (c) => {
    // A browser's EventSource cannot set a header.
    const token = c.req.query('token') || c.req.query('salt_token');
    const pattern = c.req.query('tag') || '*';
    return streamEvents(c, api, token ? { token } : tokenOf(c), ({ master }) =>
      master.ask('events.watch', { pattern }),
    );
  });
  app.post(`${api.config.settings.api.webhook_url}/:path{.+}?`, (c) => fireHook(c, api, c.req.param('path') ?? ''));
}
