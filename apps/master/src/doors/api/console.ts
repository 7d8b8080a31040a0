import { fileURLToPath } from 'node:url';
import { str } from '@brine/value';
import { secureHeaders } from 'hono/secure-headers';
import type { Api } from './api.ts';
import { type App, answer } from './http.ts';
import { serveFrom } from './static-files.ts';

/** From this bundle, in `apps/master/dist`. */
const FOLDER = fileURLToPath(new URL('../../console/dist', import.meta.url));
const SELF = ["'self'"];
const NONE = ["'none'"];

const HEADERS = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: NONE,
    scriptSrc: SELF,
    styleSrc: SELF,
    imgSrc: SELF,
    connectSrc: SELF,
    baseUri: NONE,
    formAction: NONE,
    frameAncestors: NONE,
    // No text can then become markup, even through a fault of the console's.
    requireTrustedTypesFor: ["'script'"],
    trustedTypes: NONE,
  },
  xFrameOptions: 'DENY',
  // That is for the operator to choose, as it binds every port of the host.
  strictTransportSecurity: false,
});

/** The files of the web console. They hold no data, so they take no login. */
export function routeConsole(app: App, { config, access }: Api): void {
  app.use('/console/*', HEADERS);
  app.get('/console', (c) =>
    // Its files are named relative to it. So is this, for the sake of a proxy.
    new URL(c.req.url).pathname.endsWith('/') ? serveFrom(c, FOLDER, 'index.html') : c.redirect('console/'),
  );
  app.get('/console/logins', (c) =>
    answer(c, { byLink: access.isByLink, eauth: Array.from(config.settings.external_auth.keys(), str) }),
  );
  app.get('/console/:name{assets/.+}', (c) => serveFrom(c, FOLDER, c.req.param('name')));
}
