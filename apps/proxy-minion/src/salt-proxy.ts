import { runDaemon } from '@brine/command/daemon';
import { loadProxyConfig } from '@brine/config';
import { startProxy } from './proxy.ts';

void runDaemon({
  name: 'salt-proxy',
  idFlag: { names: '--proxyid ID', doc: 'The id of the device, or of the proxy that lists many.' },
  load: loadProxyConfig,
  start: (config, log) => startProxy(config, log, new URL('./worker.js', import.meta.url)),
});
