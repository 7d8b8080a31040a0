// The dialogues are model-written. docs/proxies.md says what they rest on. No hardware was tried.
import { toJs } from '@brine/value';
import { expect, it } from 'vitest';
import { LOGIN, manage, serveSsh } from '../testing/bench.ts';

const HELLO = `<!-- No zombies were killed during the creation of this user interface -->
<hello xmlns="urn:ietf:params:xml:ns:netconf:base:1.0"><capabilities>
<capability>urn:ietf:params:netconf:base:1.0</capability>
<capability>urn:ietf:params:netconf:capability:candidate:1.0</capability>
</capabilities><session-id>1</session-id></hello>
]]>]]>
`;
const DIFF = '[edit system]\n+  host-name r2;';
const error = (message: string, severity = 'error') =>
  `<rpc-error><error-severity>${severity}</error-severity><error-message>${message}</error-message></rpc-error>`;

/** `replies` take the place of the usual ones, by operation. */
async function startJunos(replies: Record<string, string> = {}, command?: string) {
  const requests: string[] = [];
  let edited = false;
  const usual = {
    'get-software-information':
      '<software-information><host-name>r1</host-name><product-model>mx240</product-model><junos-version>21.4R3.15</junos-version></software-information>',
    'get-chassis-inventory':
      '<chassis-inventory><chassis><serial-number>JN0000000AAA</serial-number></chassis></chassis-inventory>',
    'get-interface-information':
      '<interface-information><physical-interface><name>\nge-0/0/0\n</name><admin-status>up</admin-status><oper-status>down</oper-status><mtu>1514</mtu><speed>10Gbps</speed></physical-interface></interface-information>',
    'load-configuration': `<load-configuration-results>${error('statement not found', 'warning')}<load-success/></load-configuration-results>`,
    'get-configuration': '<configuration-text>system { host-name r1; }</configuration-text>',
    command: '<output>\nHostname: r1\n</output>',
  };
  function answer(request: string) {
    const operation = /^<([\w-]+)/.exec(request)[1];
    requests.push(request);
    if (replies[operation]) return replies[operation];
    if (operation === 'load-configuration') edited = true;
    if (/^<(discard|commit)/.test(request) && !request.includes('<check/>')) edited = false;
    if (operation === 'commit-configuration') {
      const success = request.includes('<check/>') ? '<commit-check-success/>' : '<commit-success/>';
      return `<commit-results><routing-engine><name>re0</name>${success}</routing-engine></commit-results>`;
    }
    if (!request.includes('compare=')) return usual[operation] ?? '<ok/>';
    return `<configuration-information><configuration-output>\n${edited ? DIFF : ''}\n</configuration-output></configuration-information>`;
  }
  const port = await serveSsh((channel) => {
    let unread = '';
    channel.write(HELLO);
    channel.on('data', (data) => {
      const messages = (unread + data).split(']]>]]>');
      unread = messages.pop();
      for (const [, id, request] of messages.flatMap((text) => [
        ...text.matchAll(/message-id="(\d+)">(.*)<\/rpc>/gs),
      ])) {
        channel.write(`<rpc-reply message-id="${id}">\n${answer(request)}\n</rpc-reply>\n]]>]]>\n`);
      }
    });
  }, command);
  const device = manage({ proxytype: 'napalm', driver: 'junos', ...LOGIN, optional_args: { port } });
  await device.ping();
  requests.length = 0;
  return { device, requests, operations: () => requests.map((request) => /[\w-]+/.exec(request)[0]).join(' ') };
}

it('reads facts, interfaces and commands', async () => {
  const { device } = await startJunos();
  expect(toJs(await device.facts())).toMatchObject({
    os: 'junos',
    model: 'MX240',
    os_version: '21.4R3.15',
    serial_number: 'JN0000000AAA',
    interface_list: ['ge-0/0/0'],
  });
  expect(toJs(await device.interfaces())['ge-0/0/0']).toMatchObject({ is_up: false, is_enabled: true, speed: 10_000 });
  expect(await device.cli(['show version'])).toEqual(['Hostname: r1']);
});

it.each([
  ['# a comment\nset system host-name "<r2>"', false, /action="set" format="text"><configuration-set>.*&#60;r2/s],
  ['system { host-name r2; }', false, /action="replace" format="text"><configuration-text>system/],
  ['system { host-name r2; }', true, /action="override" format="text"/],
  ['<system><host-name>r2</host-name></system>', false, /format="xml"><configuration><system>/],
])('checks and discards %j in a dry run', async (text, replace, request) => {
  const { device, requests, operations } = await startJunos();
  expect(await device.load(text, { replace, action: 'test' })).toEqual({ diff: DIFF });
  expect(requests[1]).toMatch(request);
  expect(requests[3]).toBe('<commit-configuration><check/></commit-configuration>');
  expect(operations()).toBe('lock load-configuration get-configuration commit-configuration discard-changes unlock');
});

it('commits for whole minutes, and makes no check, which would confirm, while that waits', async () => {
  const { device, requests } = await startJunos();
  const { commitId } = await device.load('set system host-name r2', { revertAt: Date.now() + 90_000 });
  await device.load('set system host-name r3', { action: 'test' });
  await device.cancel(commitId);
  expect(requests.filter((request) => /^<commit|rollback="1"/.test(request))).toEqual([
    '<commit-configuration><confirmed/><confirm-timeout>2</confirm-timeout></commit-configuration>',
    '<load-configuration rollback="1"/>',
    '<commit-configuration></commit-configuration>',
  ]);
});

it.each(['load-configuration', 'commit-configuration'])('discards and unlocks when %s fails', async (operation) => {
  const { device, operations } = await startJunos({ [operation]: `<results>${error('syntax error')}</results>` });
  await expect(device.load('set wrong', { revertAt: Date.now() + 60_000 })).rejects.toThrow('syntax error');
  expect(operations()).toMatch(new RegExp(`${operation} discard-changes unlock$`));
  expect(await device.waiting()).toEqual([]);
});

it('commits nothing after a load that only counts its errors', async () => {
  const { device, operations } = await startJunos({
    'load-configuration':
      '<load-configuration-results><load-error-count>2</load-error-count></load-configuration-results>',
  });
  await expect(device.load('set wrong')).rejects.toThrow('counts 2 errors');
  expect(operations()).toBe('lock load-configuration discard-changes unlock');
});

it("leaves another user's candidate alone", async () => {
  const { device, operations } = await startJunos({ lock: error('configuration database modified') });
  await expect(device.load('set system host-name r2')).rejects.toThrow('configuration database modified');
  expect(operations()).toBe('lock');
});

it('notices a commit that is answered with ok and not made', async () => {
  const { device } = await startJunos({ 'commit-configuration': '<ok/>' });
  expect((await device.load('set system host-name r2')).failure).toMatch(/does not run what was committed/);
});

it('ends the session, and with it the lock, if it cannot be given back after a revert', async () => {
  const replies = {};
  const { device } = await startJunos(replies);
  const { commitId } = await device.load('set system host-name r2', { revertAt: Date.now() + 60_000 });
  replies.unlock = error('not now');
  await device.cancel(commitId);
  expect(await device.waiting()).toEqual([]);
  expect(device.logged.join()).toContain('the proxy closed the session');
});

// The first has the form of a reply in ncclient's tests.
it.each([
  '<routing-engine><name>re0</name><commit-success/><ok/>',
  '<commit-results><routing-engine junos:style="normal"><name>re0</name><routing-engine><name>re1</name></commit-results>',
])('commits when Junos leaves an element open: %s', async (reply) => {
  const { device } = await startJunos({ 'commit-configuration': reply });
  expect((await device.load('set system host-name r2', { action: 'test' })).diff).toBe(DIFF);
});

it('finds an error in an element that is left open, or in a broken reply', async () => {
  const open = await startJunos({ 'commit-configuration': `<routing-engine>${error('missing mandatory statement')}` });
  await expect(open.device.load('set system')).rejects.toThrow('refused commit-configuration: missing mandatory');
  const broken = await startJunos({ command: `<output>${error('daemon not running')}` });
  await expect(broken.device.cli(['show bgp'])).rejects.toThrow('daemon not running');
});

it('starts NETCONF by its command where the subsystem is not enabled', async () => {
  const { device } = await startJunos({}, 'xml-mode netconf need-trailer');
  expect(await device.cli(['show version'])).toEqual(['Hostname: r1']);
});
