import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openLog } from './log-output.ts';
import { syslogFlags } from './syslog.ts';

const logTo = (path: string) =>
  openLog({ program: 'salt-master', consoleLevel: 'quiet', format: 'text', file: { path, level: 'info' } });

test('lines reach a server over UDP, with their facility and severity', async () => {
  const heard = [];
  const server = createSocket('udp4', (message) => heard.push(String(message))).bind(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const log = logTo(`udp://127.0.0.1:${server.address().port}/LOG_LOCAL3`);
  log('debug', 'below the level');
  log('error', 'first\n<0>forged');
  log('info', 'second');
  const line = (priority: number, text: string) =>
    expect.stringMatching(`^<${priority}>1 .* salt-master ${process.pid} .*${text}$`);
  await expect.poll(() => heard).toEqual([line(155, 'first'), line(155, '<0>forged'), line(158, 'second')]);
});

test('a server over TCP that is away is named, and gets the lines once it is back', async () => {
  const complaints = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  onTestFinished(() => complaints.mockRestore());
  let heard = '';
  const server = createServer((socket) => socket.unref().on('data', (text) => (heard += text))).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  const log = logTo(`tcp://127.0.0.1:${port}`);
  log('warning', 'unheard');
  await expect.poll(() => complaints.mock.calls.join()).toContain(`tcp://127.0.0.1:${port}: it cannot be reached`);
  await once(server.listen(port, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  log('warning', 'heard');
  await expect.poll(() => heard).toMatch(/^<12>1 .* heard\n$/);
});

test("reads Salt's addresses, and no others", () => {
  expect(syslogFlags('file:///dev/log')).toEqual(['--priority=user.info', '--socket=/dev/log']);
  expect(syslogFlags('file:///dev/log/LOG_DAEMON')).toEqual(['--priority=daemon.info', '--socket=/dev/log']);
  expect(syslogFlags('udp://[::1]')).toEqual(['--priority=user.info', '--udp', '--server=::1', '--port=514']);
  for (const wrong of ['http://host', 'udp://host/daemon', 'tcp://host/LOG_NOSUCH', 'file://dev/log', 'udp://host:x'])
    expect(syslogFlags(wrong), wrong).toBeUndefined();
});
