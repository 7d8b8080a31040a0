import type { ApiConfig } from '@brine/config';
import { LocalSocketError } from '@brine/protocol/admin';
import { ClosedError, describeFault, type Logger, Refusal } from '@brine/runtime';
import { BrineError } from '@brine/value';
import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { cors } from 'hono/cors';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import { Access } from './access.ts';
import type { Api } from './api.ts';
import { routeCommands } from './commands.ts';
import { routeConsole } from './console.ts';
import { routeEvents } from './events.ts';
import { type App, addressOf, answer, type Env, type Exchange } from './http.ts';
import { monitor } from './monitoring.ts';
import type { OperatorAccess } from './operator.ts';
import { routeSessions } from './sessions.ts';
import { routeStaticFiles } from './static-files.ts';
import { routeViews } from './views.ts';

/** By a refusal's code. Salt answers 401, and not 403, to a user whom the rules do not allow. */
const STATUSES = new Map<string, ContentfulStatusCode>([
  ['unauthenticated', 401],
  ['denied', 401],
  ['forbidden', 403],
  ['unknown-job', 404],
  ['not-found', 404],
  ['bad-type', 406],
  ['too-large', 413],
  ['too-many-logins', 429],
  ['unavailable', 503],
  ['busy', 503],
]);

function statusOf(error: Error): ContentfulStatusCode {
  if (error instanceof LocalSocketError || error instanceof ClosedError) return 503;
  if (error instanceof Refusal) return STATUSES.get(error.code) ?? 400;
  return error instanceof BrineError ? 400 : 500;
}

/** Whether a page of another origin made a browser send this. It could act with the user's cookie, or from their network. */
function isForeign(c: Exchange, trusted: readonly string[]): boolean {
  const origin = c.req.header('Origin');
  const site = c.req.header('Sec-Fetch-Site');
  if (origin !== undefined && trusted.includes(origin)) return false;
  if (site !== undefined) return site !== 'same-origin' && site !== 'none';
  return origin !== undefined && origin.replace(/^https?:\/\//, '') !== c.req.header('Host');
}

function guard(app: App, { config }: Api): void {
  const { authorized_ips, cors_origin, root_prefix, max_request_body_size: maxSize } = config.settings.api;
  app.use(async (c, next) => {
    c.header('X-Content-Type-Options', 'nosniff');
    c.header('X-Frame-Options', 'SAMEORIGIN');
    if (authorized_ips.length > 0 && !authorized_ips.includes(addressOf(c)))
      throw new Refusal('forbidden', 'This address is not in authorized_ips');
    // A link may lead to the app or the console, which run nothing by itself.
    const hasPage = config.settings.api.app || c.req.path === `${root_prefix}/console`;
    const isLink = c.req.method === 'GET' && hasPage && c.req.header('Accept')?.startsWith('text/html');
    if (!isLink && isForeign(c, cors_origin))
      throw new Refusal('forbidden', 'A page of another origin may use the API only if cors_origin lists it');
    await next();
  });
  const allowHeaders = ['Content-Type', 'X-Auth-Token', 'X-Requested-With', 'Cache-Control'];
  if (cors_origin.length > 0)
    app.use(cors({ origin: cors_origin, credentials: true, allowMethods: ['GET', 'POST'], allowHeaders }));
  const onError = (): never => {
    throw new Refusal('too-large', `The body is over max_request_body_size (${maxSize} bytes)`);
  };
  app.use(bodyLimit({ maxSize, onError }));
}

export function createApp(config: ApiConfig, log: Logger, operator?: OperatorAccess): App {
  const api: Api = { config, log, access: operator ?? new Access(config) };
  const app = new Hono<Env>({ strict: false });
  const routeMonitoring = monitor(app, api);
  guard(app, api);
  const routes = app.basePath(config.settings.api.root_prefix);
  const hasConsole = config.settings.api.console && config.settings.api.enable_sessions;
  if (hasConsole) routeConsole(routes, api);
  routeStaticFiles(routes, api);
  if (operator) operator.routeSessions(routes);
  else routeSessions(routes, api);
  if (hasConsole) routeViews(routes, api);
  routeCommands(routes, api);
  routeEvents(routes, api);
  routeMonitoring(routes);
  app.notFound((c) => answer(c, { status: 404, return: 'There is no such address' }, 404));
  app.onError((error, c) => {
    const status = statusOf(error);
    if (status >= 500) log.error(describeFault(error));
    if (status === 429) c.header('Retry-After', '60');
    // It tells a login that has ended from a rule that is lacking, as both are a 401.
    if (error instanceof Refusal) c.header('X-Refusal', error.code);
    const message = status === 500 ? "An unexpected error occurred. salt-api's log has it." : error.message;
    return answer(c, { status, return: message }, status);
  });
  return app;
}
