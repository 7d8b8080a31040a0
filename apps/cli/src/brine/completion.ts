import { basename } from 'node:path';
import { UsageError } from '@brine/command';
import { tryMaster } from '@brine/command/master';
import { loadMasterConfig, resolveConfigDir } from '@brine/config';
import { runProcess } from '@brine/runtime';
import { Dict, isDict, str } from '@brine/value';

const PROGRAMS = 'brine salt salt-api salt-call salt-cp salt-key salt-master salt-minion salt-proxy salt-run salt-ssh';

// A minion chooses its own id, so no candidate is ever expanded, as `compgen -W` would.
const SCRIPTS = new Map([
  [
    'bash',
    `_brine() {
  local word quoted typed=\${COMP_WORDS[COMP_CWORD]}
  COMPREPLY=()
  while IFS= read -r word; do
    printf -v quoted %q "$word"
    [[ $typed == [\\'\\"]* && $quoted != "$word" ]] || COMPREPLY+=("$quoted")
  done < <(brine completion -- "\${COMP_WORDS[@]:0:COMP_CWORD+1}" 2>/dev/null)
}
complete -o default -F _brine ${PROGRAMS}`,
  ],
  [
    'zsh',
    `#compdef ${PROGRAMS}
_brine() {
  local -a found=(\${(f)"$(brine completion -- "\${(@)words[1,CURRENT]}" 2>/dev/null)"})
  compadd -a found || _files
}
if [[ $funcstack[1] == _brine ]]; then _brine "$@"; else compdef _brine ${PROGRAMS}; fi`,
  ],
]);

/** Each spelling of the command's flags, with the name of its value if it takes one. */
async function flagsOf(command: string[]): Promise<Map<string, string | undefined>> {
  const { stdout } = await runProcess([...command, '--list-flags']);
  const rows = stdout.toString().match(/^-.*/gm) ?? [];
  return new Map(
    rows.flatMap((row) =>
      (row.match(/(?<=^| )-\S+/g) ?? []).map((flag) => [flag, / ([^-]\S*)$/.exec(row)?.[1]] as const),
    ),
  );
}

async function functionNames(typed: string): Promise<string[]> {
  const { functions } = await import('@brine/modules');
  const names: string[] = [];
  for (const module of functions.moduleNames().filter((name) => name.startsWith(typed.replace(/\..*/, '')))) {
    names.push(...Object.keys((await functions.module(module))?.functions ?? {}).map((name) => `${module}.${name}`));
  }
  return names;
}

async function fromMaster(wanted: 'accepted' | 'keys' | 'runners', configDir: string | undefined): Promise<string[]> {
  const client = await tryMaster(await loadMasterConfig({ configDir: resolveConfigDir(configDir) }));
  if (!client) return [];
  const { master } = client;
  if (wanted === 'keys') return (await master.ask('keys.list', {})).map(({ id }) => id);
  if (wanted === 'accepted') return master.ask('target.resolve', { target: '*', targetType: 'glob' });
  const { value } = await master.ask('runner.run', { call: { fun: 'doc.runner', args: [], kwargs: new Dict() } });
  return isDict(value) ? Array.from(value.keys(), str) : [];
}

async function candidates([path = '', ...before]: string[], typed: string, commands: string[]): Promise<string[]> {
  const command = [basename(path)];
  if (!PROGRAMS.split(' ').includes(basename(path))) return [];
  if (command[0] === 'brine') {
    if (before.length === 0) return commands;
    command.push(...before.splice(0, 1));
  }
  const flags = await flagsOf(command);
  if (typed.startsWith('-')) return [...flags.keys()];
  const configDir = before.find((_, at) => /^(-c|--config-dir)$/.test(before[at - 1] ?? ''));
  const value = flags.get(before.at(-1) ?? '');
  if (value === 'GLOB' && command[0] === 'salt-key') return fromMaster('keys', configDir);
  if (value) return [];
  const position = before.filter((word, at) => !word.startsWith('-') && !flags.get(before[at - 1] ?? '')).length;
  switch (`${command.join(' ')} ${position}`) {
    case 'salt 0':
    case 'salt-cp 0':
    case 'brine why 0':
      return fromMaster('accepted', configDir);
    case 'salt 1':
    case 'salt-ssh 1':
    case 'salt-call 0':
      return functionNames(typed);
    case 'salt-run 0':
      return fromMaster('runners', configDir);
    default:
      return [];
  }
}

/** Prints a shell's script or, for that script, what may come next on a command line. */
export async function completion([shell = '', ...line]: string[], commands: string[]): Promise<number> {
  if (shell === '--') {
    const typed = (line.pop() ?? '').replace(/^['"]|\\(?=.)/g, '');
    const fitting = (await candidates(line, typed, commands)).filter(
      (word) => word.startsWith(typed) && !/\p{Cc}/u.test(word),
    );
    process.stdout.write([...new Set(fitting)].map((word) => `${word}\n`).join(''));
    return 0;
  }
  const script = SCRIPTS.get(shell);
  if (!script) throw new UsageError("Say 'completion bash' or 'completion zsh'");
  process.stdout.write(`${script}\n`);
  return 0;
}
