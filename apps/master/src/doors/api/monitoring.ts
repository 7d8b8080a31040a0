import { connectToMaster, type MasterClient } from '@brine/command/master';
import { Refusal, within } from '@brine/runtime';
import { BrineError, messageOf } from '@brine/value';
import { routePath } from 'hono/route';
import { auth as basicAuthOf } from 'hono/utils/basic-auth';
import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Api } from './api.ts';
import { type App, addressOf, answer, type Exchange } from './http.ts';

const MASTER_WAIT_MS = 5000;

/** `undefined` if the master, or the store behind it, gives no answer. */
async function askMaster<T>({ config, log }: Api, ask: (client: MasterClient) => Promise<T>): Promise<T | undefined> {
  let client: MasterClient | undefined;
  try {
    client = await connectToMaster(config);
    const answered = await within(MASTER_WAIT_MS, ask(client));
    if (answered === undefined) throw new Refusal('unavailable', `It did not answer within ${MASTER_WAIT_MS} ms`);
    return answered;
  } catch (error) {
    if (!(error instanceof BrineError)) throw error;
    log.warning(`The master is not well: ${messageOf(error)}`);
    return undefined;
  } finally {
    client?.close();
  }
}

/** Made anew for each scrape, so that a master that is away has no numbers rather than old ones. */
async function masterMetrics(api: Api): Promise<Registry> {
  const registry = new Registry();
  const gauge = (name: string, help: string, labelNames: string[] = []): Gauge =>
    new Gauge({ name, help, labelNames, registers: [registry] });
  const counts = await askMaster(api, ({ master }) => master.ask('master.counts', {}));
  gauge('brine_master_up', 'Whether the master and its store answer.').set(counts ? 1 : 0);
  if (!counts) return registry;
  gauge('brine_minions_online', 'Accepted minions that are connected to some master.').set(counts.online);
  gauge('brine_jobs_open', 'Jobs that are running, queued or waiting for a minion.').set(counts.openJobs);
  const keys = gauge('brine_keys', "Minions' keys.", ['state']);
  for (const [state, count] of Object.entries(counts.keys)) keys.set({ state }, count);

  const ofMinion = (name: string, help: string): Gauge => gauge(`brine_minion_highstate_${name}`, help, ['minion']);
  const times = ofMinion('timestamp_seconds', 'When its last highstate, real or dry, was reported.');
  const successes = ofMinion('success', 'Whether that ran, and no state failed.');
  const failures = ofMinion('failed_states', 'The states that failed in it.');
  const drift = ofMinion('drifted_states', 'The states that it would have changed, if it was a dry run.');
  const changes = ofMinion('changed_states', 'The states that it changed.');
  await askMaster(api, async ({ master }) => {
    let page = await master.ask('master.highstates', {});
    for (; page.length > 0; page = await master.ask('master.highstates', { after: page.at(-1)?.id })) {
      for (const { id: minion, at, succeeded, failed, pending, changed } of page) {
        times.set({ minion }, at / 1000);
        successes.set({ minion }, Number(succeeded));
        failures.set({ minion }, failed);
        drift.set({ minion }, pending);
        changes.set({ minion }, changed);
      }
    }
    return true;
  });
  return registry;
}

/** Counts and logs every request. Gives the call that adds `/health`, `/stats` and `/metrics`. */
export function monitor(app: App, api: Api): (routes: App) => void {
  const { config, log, access } = api;
  const registers = [new Registry()] as [Registry];
  const requests = new Counter({
    name: 'brine_api_requests_total',
    help: 'Requests that were answered.',
    labelNames: ['route', 'status'],
    registers,
  });
  const durations = new Histogram({
    name: 'brine_api_request_seconds',
    help: 'The time until an answer began.',
    labelNames: ['route'],
    buckets: [0.01, 0.1, 1, 10, 60, 600],
    registers,
  });
  let current = 0;

  app.use(async (c, next) => {
    const stop = durations.startTimer();
    const address = addressOf(c);
    current++;
    await next().finally(() => current--);
    const route = routePath(c);
    const { status } = c.res;
    stop({ route });
    requests.inc({ route, status });
    // Without the query, which may hold a token.
    const { pathname } = new URL(c.req.url);
    // The prefix of `brine console` guards its cookie.
    const path = access.isByLink ? pathname.replace(config.settings.api.root_prefix, '') : pathname;
    const line = `${address} ${c.get('user') ?? '-'} ${c.req.method} ${path} ${status}`;
    // An open console asks for its views every few seconds.
    const isRefresh = status === 200 && route.endsWith('/views/:name');
    log[[401, 403, 429].includes(status) ? 'warning' : isRefresh ? 'debug' : 'info'](line);
  });

  /** Prometheus cannot log in, but it can send a name and a password. */
  async function checkReader(c: Exchange): Promise<void> {
    if (config.settings.api.stats_disable_auth) return;
    const basic = basicAuthOf(c.req.raw);
    await access.check(c, basic && { ...basic, eauth: c.req.query('eauth') ?? 'pam' });
  }

  return (routes) => {
    routes.get('/health', async (c) => {
      const isWell = await askMaster(api, ({ master }) => master.ask('master.ping', {}).then(() => true));
      return answer(c, { status: isWell ? 'ok' : 'unavailable' }, isWell ? 200 : 503);
    });
    routes.get('/stats', async (c) => {
      await checkReader(c);
      const total = (await requests.get()).values.reduce((sum, { value }) => sum + value, 0);
      const times = { 'Start Time': performance.timeOrigin / 1000, 'Current Time': Date.now() / 1000 };
      const counts = { Uptime: process.uptime(), 'Total Requests': total, 'Current Requests': current };
      return answer(c, { 'CherryPy Applications': { Enabled: true, ...times, ...counts, Requests: {} } });
    });
    routes.get('/metrics', async (c) => {
      await checkReader(c);
      const all = Registry.merge([...registers, await masterMetrics(api)]);
      return c.body(await all.metrics(), 200, { 'Content-Type': all.contentType });
    });
  };
}
