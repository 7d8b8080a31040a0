import { deleteCookie, setCookie } from 'hono/cookie';
import { SESSION_COOKIE, tokenOf } from './access.ts';
import type { Api } from './api.ts';
import { type App, answer, readChunks } from './http.ts';

/** The endpoints that give and end tokens. A session is a token of the master's, so salt-api keeps nothing. */
export function routeSessions(app: App, { config, access }: Api): void {
  const { disable_ssl, enable_sessions } = config.settings.api;
  const cookie = { path: '/', httpOnly: true, secure: !disable_ssl, sameSite: 'Strict' } as const;

  app.post('/token', async (c) => {
    const minted = [];
    for (const chunk of await readChunks(c)) {
      const { token, start, expire, user, eauth, groups } = await access.mint(c, chunk);
      minted.push({ token, start: start / 1000, expire: expire / 1000, name: user, eauth, groups });
    }
    return answer(c, minted);
  });
  if (!enable_sessions) return;

  app.get('/login', (c) => {
    c.header('WWW-Authenticate', 'Session');
    return answer(c, { status: null, return: 'Please log in' });
  });
  app.post('/login', async (c) => {
    const { token, start, expire, user, eauth, rules } = await access.mint(c, (await readChunks(c))[0]);
    c.header('X-Auth-Token', token);
    setCookie(c, SESSION_COOKIE, token, cookie);
    return answer(c, { return: [{ token, expire: expire / 1000, start: start / 1000, user, eauth, perms: rules }] });
  });
  app.post('/logout', async (c) => {
    await access.use(c, tokenOf(c), ({ auth }) => auth.ask('auth.revoke', {}));
    deleteCookie(c, SESSION_COOKIE, cookie);
    return answer(c, { return: 'Your token has been cleared' });
  });
}
