import { basename } from 'node:path';
import { Finished, UsageError } from '@brine/command';
import { runProcess } from '@brine/runtime';
import { grainTargets, masterSite, minionSite, type Site, slsNames } from './completion-site.ts';

const PROGRAMS = 'brine salt salt-api salt-call salt-cp salt-key salt-master salt-minion salt-proxy salt-run salt-ssh';

// A minion chooses its own id, so no candidate is ever expanded, as `compgen -W` would.
const SCRIPTS = new Map([
  [
    'bash',
    `_brine() {
  local word quoted typed kept words=()
  # Bash splits words at : and =, and replaces only what follows the last of those.
  for word in "\${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
    if [[ $word == [:=] || $typed == [:=] ]]; then words[-1]+=$word; else words+=("$word"); fi
    typed=$word
  done
  [[ $typed == [:=] ]] && typed=
  kept=\${words[-1]%"$typed"}
  COMPREPLY=()
  while IFS= read -r word; do
    word=\${word#"$kept"}
    printf -v quoted %q "$word"
    quoted=\${quoted//\\\\,/,}
    [[ $typed == [\\'\\"]* && $quoted != "$word" ]] || COMPREPLY+=("$quoted")
  done < <(brine completion -- "\${words[@]}" 2>/dev/null)
  [[ \${COMPREPLY[0]} != *: ]] || compopt -o nospace 2>/dev/null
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

const isSiteFlag = (word: string): boolean => /^(-c|--config-dir|--local|--file-root|--master|--id)(=|$)/.test(word);
const TAKES_SLS = /^state\.(apply|sls|test|orch|orchestrate|show_sls|show_low_sls|sls_exists)$/;
const TAKES_GRAINS = /^grains\.(item|get|fetch|has_value|equals|setval|set|append|remove|delval|delkey|filter_by)$/;

/** `given` is the function, and the arguments before the one that is being typed. */
async function argumentsOf(
  [fun = '', ...given]: string[],
  typed: string,
  site: Site,
  line: string[],
): Promise<string[]> {
  if (TAKES_GRAINS.test(fun) && (given.length === 0 || fun === 'grains.item'))
    return (await site.grains()).flatMap((grains) => Array.from(grains.keys(), String));
  const slsAt = fun === 'state.sls_id' ? 1 : TAKES_SLS.test(fun) ? 0 : -1;
  if (given.filter((word) => !word.includes('=')).length !== slsAt) return [];
  const saltenv = line.findLast((word) => word.startsWith('saltenv='))?.slice('saltenv='.length);
  const earlier = typed.slice(0, typed.lastIndexOf(',') + 1);
  return slsNames(await site.files(saltenv)).map((name) => earlier + name);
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
  const configDir =
    before.find((_, at) => /^(-c|--config-dir)$/.test(before[at - 1] ?? '')) ??
    before.find((word) => word.startsWith('--config-dir='))?.replace(/^[^=]*=/, '');
  const master = masterSite(configDir);
  const value = flags.get(before.at(-1) ?? '');
  if (value === 'GLOB' && command[0] === 'salt-key') return master.keys();
  if (value) return [];
  const isPositional = (word: string, at: number): boolean => !word.startsWith('-') && !flags.get(before[at - 1] ?? '');
  const positionals = before.filter(isPositional);
  switch (`${command.join(' ')} ${positionals.length}`) {
    case 'salt 0':
    case 'salt-cp 0':
    case 'brine why 0':
      return before.includes('-G') || before.includes('--grain')
        ? grainTargets(await master.grains(), typed)
        : master.ids();
    case 'salt 1':
    case 'salt-ssh 1':
    case 'salt-call 0':
      return functionNames(typed);
    case 'salt-run 0':
      return master.runners();
  }
  switch (command[0]) {
    case 'salt':
      return argumentsOf(positionals.slice(1), typed, master, before);
    case 'salt-run':
      return argumentsOf(positionals, typed, master, before);
    case 'salt-call':
      // Its flags may say where the tree is.
      return argumentsOf(
        positionals,
        typed,
        minionSite(
          before.filter(
            (word, at) => isSiteFlag(word) || (flags.get(before[at - 1] ?? '') && isSiteFlag(before[at - 1] ?? '')),
          ),
        ),
        before,
      );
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
  if (shell === '--help' || shell === '-h') throw new Finished('Usage: brine completion bash|zsh');
  const script = SCRIPTS.get(shell);
  if (!script) throw new UsageError("Say 'completion bash' or 'completion zsh'");
  process.stdout.write(`${script}\n`);
  return 0;
}
