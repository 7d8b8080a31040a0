import { startMinion } from '@brine/agent/daemon';
import { runDaemon } from '@brine/command/daemon';
import { loadMinionConfig } from '@brine/config';

void runDaemon({
  name: 'salt-minion',
  runsJobs: true,
  load: (request) => loadMinionConfig({ ...request, rememberId: true }),
  start: (config, log) => startMinion(config, log, new URL('./worker.js', import.meta.url)),
});
