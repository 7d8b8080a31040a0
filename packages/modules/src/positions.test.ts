import { bindArguments } from '@brine/sdk';
import { Dict } from '@brine/value';
import { expect, test } from 'vitest';
import { cmdFunctions } from './cmd/functions.ts';
import { gitFunctions } from './git/functions.ts';
import { pipFunctions } from './pip/functions.ts';
import { pkgFunctions } from './pkg/functions.ts';
import { postgresFunctions } from './postgres/functions.ts';
import { stateFunctions } from './state/functions.ts';

test.each([
  [gitFunctions, 'remotes', ['/srv/app', 'deploy'], { user: 'deploy', redact_auth: true }],
  [gitFunctions, 'pull', ['/srv/app', '', '', 'deploy'], { user: 'deploy', identity: undefined }],
  [pipFunctions, 'uninstall', ['tool', null, '/srv/env', '/tmp/log'], { log: '/tmp/log', user: undefined }],
  [postgresFunctions, 'user_create', ['app', null, null, null, null, null, true], { createdb: true, runas: undefined }],
  [postgresFunctions, 'schema_list', ['shop', 'postgres', 'app'], { db_user: 'app' }],
  [cmdFunctions, 'run_bg', ['work', ...Array(9).fill(null), 5], { timeout: 5 }],
  [cmdFunctions, 'run_chroot', ['/srv/root', 'work', ...Array(6).fill(null), '/usr'], { binds: ['/usr'] }],
  [pkgFunctions, 'mod_repo', ['shop', 'dev', false], { saltenv: 'dev', aptkey: false }],
  [stateFunctions, 'highstate', [false, false, true], { state_events: true }],
])('arguments by position mean what they do in Salt (%#)', (module, name, given, meant) => {
  expect(bindArguments(name, module.functions[name].params, given, new Dict()).args).toMatchObject(meant);
});
