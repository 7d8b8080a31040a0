// salt-helpers.txt has expressions, and what each gives with Salt's own helpers. To record, add a line and run with
// BRINE_SALT_PYTHONS and `-u -t recorded`.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Fleet } from '../support/fleet.ts';
import { NO_SALT, SALT_PYTHONS } from '../support/salt-pythons.ts';

const RECORDING = join(import.meta.dirname, 'salt-helpers.txt');
const ARROW = '  =>  ';
const MODULE = `import io, os, pprint, pwd
from salt.utils import data, dictdiffer, functools, itertools, network, templates, user, versions
from salt.utils.decorators import path
from salt.utils.versions import LooseVersion, Version

OLD = {"a": 1, "b": {"c": [1, 2], "d": "x", "same": 0}, "gone": {"g": 1}, "kept": [1]}
NEW = {"a": 2, "b": {"c": [1, 3, 4], "e": {"f": 1}, "same": 0}, "come": "y", "kept": [1]}
TREE = {"os": "Debian", "roles": ["web", {"db": {"port": 5432}}], "n": {1: "one", "deep": {"er": "a:b"}}}
JINJA = {"opts": __opts__, "saltenv": "base", "salt": __salt__, "grains": __grains__, "pillar": {}}
ME = pwd.getpwuid(os.getuid())

def _add(a, b=2, *, c=3):
    return a + b + c

def _shown(expression):
    try:
        value = eval(expression)
    except Exception as error:
        return "raises " + type(error).__name__
    return pprint.pformat(sorted(value) if isinstance(value, set) else value, width=1000)

def show(path):
    return [line + "${ARROW}" + _shown(line) for line in open(path, encoding="utf-8").read().splitlines()]
`;

async function results(salt_python?: string): Promise<string> {
  const expressions = readFileSync(RECORDING, 'utf8').replace(new RegExp(`${ARROW}.*`, 'g'), '');
  const fleet = await Fleet.create({ files: { 'own/helpers.py': MODULE, expressions } });
  fleet.configureMinion('solo', { file_client: 'local', module_dirs: [fleet.path('own')], salt_python });
  const { stdout, stderr, code } = await fleet.call('solo', '--out=json', 'helpers.show', fleet.path('expressions'));
  expect(code, stdout + stderr).toBe(0);
  return `${JSON.parse(stdout).local.join('\n')}\n`;
}

test("Salt's helpers give what is recorded", async ({ skip }) => {
  if (SALT_PYTHONS.length === 0) skip(NO_SALT);
  await expect(await results(SALT_PYTHONS.at(-1))).toMatchFileSnapshot(RECORDING);
});

test("Brine's own helpers give the same as Salt's", async () => {
  expect((await results()).split('\n')).toEqual(readFileSync(RECORDING, 'utf8').split('\n'));
});
