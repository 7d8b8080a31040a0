import { runDaemon } from '@brine/command/daemon';
import { loadMasterConfig } from '@brine/config';
import { startMaster } from './master.ts';

void runDaemon({
  name: 'salt-master',
  load: loadMasterConfig,
  start: (config, log) => startMaster(config, log, new URL('./worker.js', import.meta.url)),
});
