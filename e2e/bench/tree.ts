import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { medianOf } from './measure.ts';
import type { Site } from './site.ts';
import { checkStates } from './workload.ts';

const STATES_PER_FILE = 10;
export const range = (length: number): number[] => Array.from({ length }, (_, index) => index);

export const teamPillar = (team: number, shell: string): string => `
team${team}:
{% for n in range(20) %}
  user{{ n }}:
    uid: {{ 2000 + ${team} * 20 + n }}
    home: /home/{{ grains['id'] }}/user{{ n }}
    shell: ${shell}
    groups: [staff, team${team}]
{% endfor %}
`;

const sls = (app: number): string => `
{% from 'common/map.jinja' import settings with context %}
{% for n in range(${STATES_PER_FILE}) %}
app${app}-{{ n }}:
  file.managed:
    - name: {{ grains['out'] }}/app${app}/{{ n }}.conf
    - source: salt://app${app}/files/{{ n }}.conf.j2
    - template: jinja
    - mode: '0644'
    - makedirs: True
    - context:
        port: {{ settings.port + n }}
        uid: {{ salt['pillar.get']('team${app % 10}:user' ~ n ~ ':uid') }}
{% endfor %}
`;

const template = (app: number, index: number): string => `# app${app} ${index} on {{ grains['id'] }}
port = {{ port }}
uid = {{ uid }}
{% for name, user in pillar['team${app % 10}'].items() %}{{ name }} = {{ user.home }}
{% endfor %}`;

const names = (prefix: string, count: number): string[] => range(count).map((index) => prefix + index);

/** 10 files of 20 users. */
export function writePillar(site: Site): void {
  site.write({ 'pillar/top.sls': `base: {'*': [${names('team', 10)}]}\n` });
  for (const team of range(10)) site.write({ [`pillar/team${team}.sls`]: teamPillar(team, '/bin/sh') });
}

/** The pillar, and 500 templated files in 50 SLS files, of which the minion `far` gets 50. */
export function writeTree(site: Site): void {
  writePillar(site);
  site.write({
    'states/top.sls': `base:\n  'web*': [${names('app', 50)}]\n  far: [${names('app', 5)}]\n`,
    'states/common/map.jinja': `{% set settings = salt['grains.filter_by'](
      {'default': {'port': 8000}, 'Solaris': {'port': 9000}}, merge=salt['pillar.get']('app:lookup')) %}\n`,
  });
  for (const app of range(50)) {
    site.write({ [`states/app${app}/init.sls`]: sls(app) });
    for (const n of range(STATES_PER_FILE)) site.write({ [`states/app${app}/files/${n}.conf.j2`]: template(app, n) });
  }
}

/** Round 0 brings the minion to its state, and the others must have nothing to change. */
export async function timeHighstate(site: Site, id: string, states: number, round: number): Promise<number> {
  const { ms, result } = await site.timed('salt', 'master', '--timeout=300', id, 'state.apply');
  checkStates(result[id], states, round === 0 ? undefined : 0);
  const homes = range(20).map((n) => `user${n} = /home/${id}/user${n}\n`);
  for (const index of range(states)) {
    const [app, n] = [Math.floor(index / STATES_PER_FILE), index % STATES_PER_FILE];
    const wanted = `# app${app} ${n} on ${id}\nport = ${8000 + n}\nuid = ${2000 + (app % 10) * 20 + n}\n${homes.join('')}`;
    assert.equal(readFileSync(site.path(id, `out/app${app}/${n}.conf`), 'utf8').trimEnd(), wanted.trimEnd());
  }
  return ms;
}

export const timeWarmRun = (site: Site, id: string, states: number, runs: number): Promise<number> =>
  medianOf(runs, (round) => timeHighstate(site, id, states, round));
