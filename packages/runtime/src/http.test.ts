import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import { httpModule, NotSentError, sendHttp } from './http.ts';

async function serve(listener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { server, url: new URL(`http://127.0.0.1:${server.address().port}/`) };
}

it('gives up on a server that falls silent, before its answer or in it', async () => {
  const { url } = await serve((request, response) => request.url === '/half' && response.write('x'));
  await expect(sendHttp(url, { answerMs: 50 })).rejects.toThrow('no answer in 0.05 s');
  await expect(sendHttp(url, { silenceMs: 50 })).rejects.toThrow('no answer for 0.05 s');
  await expect(sendHttp(new URL('half', url), { silenceMs: 300 }).then(text)).rejects.toThrow('no answer for 0.3 s');
});

it('tells a request that was never sent from one that may have taken effect', async () => {
  const { server, url } = await serve((request) => request.socket.destroy());
  await expect(sendHttp(url, { connectMs: 60_000 })).rejects.not.toBeInstanceOf(NotSentError);
  await once(server.close(), 'close');
  await expect(sendHttp(url, { connectMs: 60_000 })).rejects.toBeInstanceOf(NotSentError);
});

it('sends again over a new connection only what may be repeated', async () => {
  const used = new Set();
  const { url } = await serve((request, response) => {
    if (used.has(request.socket)) request.socket.destroy();
    else request.pipe(response);
    used.add(request.socket);
  });
  const agent = new (httpModule(false).Agent)({ keepAlive: true, maxSockets: 1 });
  const send = (body, repeatable) => sendHttp(url, { method: 'PUT', agent, body, repeatable }).then(text);
  expect([await send('a', true), await send('b', true)]).toEqual(['a', 'b']);
  await expect(send('c', false)).rejects.toMatchObject({ code: 'ECONNRESET' });
});
