import { expect, test } from 'vitest';
import { mentionsInOption, mentionsInPython, mentionsInSls, mentionsInTemplate } from './mentions.ts';

const shown = (mentions) =>
  mentions.filter(({ kind }) => kind !== 'argument').map(({ line, kind, name }) => `${line} ${kind} ${name}`);

const STATES = `#!jinja|yaml|gpg
{% load_yaml as sites %}
hosts:
  example.com:
    - www
{% endload %}
{# old: zfs.gone #}
{{ name }}:
{%- if grains['os'] == 'FreeBSD' %}
  zfs.present:
{%- else %}
  file.managed:
{%- endif %}
    - template: mako
    - contents: |
        fake:
          not.astate:
    - unless:
      - fun: disk.usage
# commented: out.state
old:
  pkg:
  - installed
  service.{{ verb }}: []
call:
  module.run:
    - nginx.version:
ip.list:
  module.wait: []
react:
  local.state.apply:
    - tgt: '*'
extend:
  old:
    user.present: []
`;

test.each([
  ['LF', STATES],
  ['CRLF', STATES.replaceAll('\n', '\r\n')],
])('states are found in each branch and form, and not in data or comments, with %s', (_, text) => {
  expect(shown(mentionsInSls(text, 'states'))).toEqual([
    '1 renderer jinja',
    '1 renderer yaml',
    '1 renderer gpg',
    '9 platform FreeBSD',
    '10 state zfs.present',
    '12 state file.managed',
    '14 renderer mako',
    '19 function disk.usage',
    '22 state pkg.installed',
    '26 state module.run',
    '27 function nginx.version',
    '29 state module.wait',
    '28 function ip.list',
    '31 function state.apply',
    '35 state user.present',
  ]);
});

test('only the code of a template calls functions', () => {
  const text = `salt.not.called() {{ salt.a.b() }} {{ my.salt.c.d() }}\n{% set x = salt["saltutil.runner"]('e.f') %}`;
  expect(shown(mentionsInTemplate(text))).toEqual(['1 function a.b', '2 function saltutil.runner', '2 runner e.f']);
});

test('Python names its imports and calls', () => {
  const text = 'from salt.ext import six\ntry:\n  import salt.maybe\n# __salt__["a.b"]\n__states__["c.d"]()';
  expect(shown(mentionsInPython(text))).toEqual(['1 import salt.ext', '5 state c.d']);
});

test('pillar and options name beacons, schedules and the mine', () => {
  const pillar = `beacons:
  disks:
    - beacon_module: diskusage
mine_functions:
  network.ip_addrs: []
  alias:
    mine_function: grains.get
schedule:
  nightly:
    function: state.apply
    returner: [a, b]
`;
  expect(shown(mentionsInSls(pillar, 'data'))).toEqual([
    '2 beacon diskusage',
    '5 function network.ip_addrs',
    '7 function grains.get',
    '10 function state.apply',
    '11 returner a',
    '11 returner b',
  ]);
  expect(shown(mentionsInOption('schedule:\n  a:\n    function: b.c\n', 'master'))).toEqual(['3 runner b.c']);
});
