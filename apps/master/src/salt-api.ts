import { runDaemon } from '@brine/command/daemon';
import { loadApiConfig } from '@brine/config';
import { startApi } from './doors/api/server.ts';

void runDaemon({ name: 'salt-api', lockFile: 'api.lock', load: loadApiConfig, start: startApi });
