// The list of what Salt has is this file's snapshot. With BRINE_SALT_PYTHONS set, `-u` writes it anew.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { REPOSITORY } from '../support/commands.ts';
import { NO_SALT, SALT_PYTHONS } from '../support/salt-pythons.ts';

const SOURCE = join(REPOSITORY, 'packages/extensions/src');
const KINDS = ['modules', 'states', 'pillar', 'sdb', 'beacons', 'returners', 'renderers'];
const LIST = `
import json, sys
sys.path.insert(0, sys.argv[1])
from brine import library
del sys.path[0]
library.extension_folders = lambda kind: []
print(json.dumps({
    kind: {name: [members, library.candidates(kind, name)] for name, members in library.contents(kind).items()}
    for kind in sys.argv[2:]
}))`;
const OTHER_SYSTEM =
  /^(win_|mac(_|p|d)|(free|net|open)bsd|bsd_|solaris|smartos|aix|(chocolatey|reg|sysrc|pkgng|pkgutil|poudriere|zone(cfg|adm)?|pf|vmctl|rbac_solaris|smf_service|logadm)$)/;
const USES_ENGINE =
  /^\s*(import|from) salt\.(channel|transport|minion|master|state|runner|wheel|key|daemons|cli|auth)\b/m;

/** Only a few of their functions use it. */
const MOSTLY_WITHOUT_ENGINE = ['dockermod', 'file', 'test', 'stateconf'];

function absence(files: [path: string, label: string, stem: string][]) {
  if (files.every(([, , stem]) => OTHER_SYSTEM.test(stem))) return 'system';
  const usesEngine = ([path, , stem]: string[]) =>
    !MOSTLY_WITHOUT_ENGINE.includes(stem) &&
    USES_ENGINE.test(readFileSync(path, 'utf8').replace(/^from salt\.state import STATE_INTERNAL_KEYWORDS.*/m, ''));
  return files.every(usesEngine) ? 'engine' : undefined;
}

test("the list of Salt's names is that of its releases", { timeout: 300_000 }, async ({ skip }) => {
  if (SALT_PYTHONS.length === 0) skip(NO_SALT);
  const releases = SALT_PYTHONS.map((python) =>
    JSON.parse(
      execFileSync(python, ['-B', '-c', LIST, join(SOURCE, 'python'), ...KINDS], { encoding: 'utf8', maxBuffer: 1e8 }),
    ),
  );
  const sections = KINDS.map((kind) => {
    const names = [...new Set(releases.flatMap((release) => Object.keys(release[kind])))].sort();
    const rows = names.map((name) => {
      const found = releases.map((release) => release[kind][name]).filter(Boolean);
      const members = [...new Set(found.flatMap(([functions]) => functions))].sort();
      const functions = kind === 'modules' || kind === 'states' ? members.join(' ') : undefined;
      return `    "${name}": ${JSON.stringify({ functions, absent: absence(found.flatMap(([, files]) => files)) })}`;
    });
    return `  "${kind}": {\n${rows.join(',\n')}\n  }`;
  });
  await expect(`{\n${sections.join(',\n')}\n}\n`).toMatchFileSnapshot(join(SOURCE, 'salt-names.json'));
});
