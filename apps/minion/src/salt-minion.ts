import { startMinion } from '@brine/agent/daemon';
import { runDaemon } from '@brine/command/daemon';
import { loadOwnConfig } from './config.ts';

void runDaemon({
  name: 'salt-minion',
  runsJobs: true,
  load: loadOwnConfig,
  start: (config, log) => startMinion(config, log, new URL('./worker.js', import.meta.url)),
});
