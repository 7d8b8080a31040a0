import { bindArguments } from '@brine/sdk';
import { dict } from '@brine/value';
import { expect, test } from 'vitest';
import { differences } from './compare.ts';
import { ignoredBy, withTag } from './images.ts';
import { translationParams } from './input.ts';
import { settingParams, settingsOf } from './settings.ts';

const settings = (args) =>
  settingsOf(bindArguments('running', { ...translationParams, ...settingParams }, [], dict(args)).args);
const IMAGE = { Env: ['PATH=/bin'], Cmd: ['serve'] };

test("a container that Salt or Docker's command made is the same, in their spellings", () => {
  const found = {
    Config: { Env: ['A=1', 'PATH=/bin'], Cmd: ['serve'], Hostname: '0123456789ab', Volumes: { '/b': {} }, Labels: {} },
    HostConfig: {
      Binds: ['/a:/b:rw'],
      CapAdd: ['CAP_NET_ADMIN'],
      Links: ['/db:/web/sql'],
      NetworkMode: 'default',
      RestartPolicy: { Name: 'no', MaximumRetryCount: 0 },
      LogConfig: { Type: 'json-file', Config: { 'max-size': '1m' } },
      ShmSize: 67108864,
    },
  };
  const args = { env: { A: 1 }, binds: '/a:/b', cap_add: 'net_admin', links: 'db:sql', restart: false };
  expect(differences(found, settings(args), IMAGE, {})).toEqual({});
  expect(Object.keys(differences(found, settings({ ...args, env: null, entrypoint: 'sh' }), IMAGE, {}).Config)).toEqual(
    ['Cmd', 'Entrypoint', 'Env'],
  );
});

test('a limit that the kernel lacks is no difference', () => {
  const found = { Config: {}, HostConfig: { Memory: 0 } };
  expect(differences(found, settings({ memory: '1g' }), {}, { MemoryLimit: false })).toEqual({});
  expect(differences(found, settings({ memory: '1g' }), {}, { MemoryLimit: true })).toEqual({
    HostConfig: { Memory: { old: 0, new: 2 ** 30 } },
  });
});

test('ports are read in each form, and bad ones refused', () => {
  const bindings = (port_bindings) => settings({ port_bindings }).HostConfig.PortBindings;
  expect(bindings('[::1]:81:80,53/udp')).toEqual({
    '80/tcp': [{ HostIp: '::1', HostPort: '81' }],
    '53/udp': [{ HostIp: '', HostPort: '' }],
  });
  expect(bindings({ 80: ['127.0.0.1', 81] })).toEqual(bindings('127.0.0.1:81:80'));
  expect(() => bindings('1-3:1-2')).toThrow('ranges of one length');
  expect(() => bindings('1-99999999')).toThrow('65535');
});

test('.dockerignore and tags', () => {
  const files = ['.git/config', 'a.md', 'README.md', 'doc/a.md', 'x/y/z.key', 'amd'];
  expect(files.filter(ignoredBy(['# note', '/.git/', '*.md', '!README.md', '**/*.key']))).toEqual([
    '.git/config',
    'a.md',
    'x/y/z.key',
  ]);
  expect(['host:5000/a', 'a:1', 'a@sha256:00'].map(withTag)).toEqual(['host:5000/a:latest', 'a:1', 'a@sha256:00']);
});

test.each([
  ['ports', {}],
  [true, {}],
  ['None', { '80/tcp': {} }],
])('with skip_translate: %s, a port binding exposes what it does in Salt', (skip_translate, exposed) => {
  expect(settings({ port_bindings: '8080:80', skip_translate }).Config.ExposedPorts).toEqual(exposed);
});
