// `brine console`: the REST API and the console on loopback, for the account that runs this.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { createInterface } from 'node:readline';
import { COMMON_FLAGS, configRequest, openLogFor, readCommandLine, runCommand, UsageError } from '@brine/command';
import { connectToMaster } from '@brine/command/master';
import { loadOperatorApiConfig } from '@brine/config';
import { createLogger } from '@brine/runtime';
import { messageOf } from '@brine/value';
import { getRequestListener } from '@hono/node-server';
import { createApp } from './doors/api/app.ts';
import { LINK_MINUTES, OperatorAccess } from './doors/api/operator.ts';

const FLAGS = {
  port: { names: '--port PORT', doc: 'The port on 127.0.0.1, as for an SSH tunnel. Default: any that is free.' },
  config_dir: COMMON_FLAGS.config_dir,
  help: COMMON_FLAGS.help,
} as const;

void runCommand('brine console', async () => {
  const command = { name: 'brine console', usage: '[options]', flags: FLAGS };
  const { given, positionals } = readCommandLine(command, process.argv.slice(2));
  const { port = '0' } = given;
  if (positionals.length > 0) throw new UsageError(`'${positionals[0]}' is not a flag`);
  if (!/^\d{1,5}$/.test(port) || Number(port) > 65_535) throw new UsageError(`'${port}' is not a port`);
  const prefix = `/${randomBytes(12).toString('hex')}`;
  const config = await loadOperatorApiConfig(configRequest(given), prefix);
  (await connectToMaster(config)).close();

  const access = new OperatorAccess(config);
  const log = createLogger(openLogFor('brine console', { ...config.settings, log_level: 'error' }, true));
  const server = createServer(getRequestListener(createApp(config, log, access).fetch));
  await once(server.listen(Number(port), '127.0.0.1'), 'listening').catch((cause) => {
    throw new UsageError(`Cannot listen on port ${port}: ${messageOf(cause)}`, { cause });
  });
  const page = `http://127.0.0.1:${(server.address() as AddressInfo).port}${prefix}/console/`;
  // A browser sends no server what follows the #.
  const link = (): string => `  ${page}#/enter?code=${access.newCode()}\n`;
  process.stdout.write(
    `The console is at this link, which works once, within ${LINK_MINUTES} minutes:\n\n${link()}\n` +
      'Press Enter for another link, and Ctrl-C to close the console.\n',
  );
  createInterface({ input: process.stdin }).on('line', () => process.stdout.write(link()));
  await Promise.race(['SIGINT', 'SIGTERM'].map((signal) => once(process, signal)));
  return 0;
});
