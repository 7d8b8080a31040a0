// Reads logrotate's configuration, and edits one line of it at a time, so that comments and scripts stay.
import { type Context, ExecutionError, PrerequisiteError, param } from '@brine/sdk';
import { splitWords } from '@brine/sdk/words';
import { str, type Value } from '@brine/value';
import { childPath, isFile, isFolder, namesIn } from '../shared/fs/paths.ts';
import { editLines, readLines } from '../shared/fs/text.ts';

export const conf_file = param.text('The main file.').default('/etc/logrotate.conf');
export const settingParams = {
  key: param.text('A global directive, or the log whose block is meant.'),
  value: param.value("The global directive's value, or the directive in the block."),
  setting: param
    .value('The value in the block. True stands for a directive without one, and False removes it.')
    .default(null),
  conf_file,
};

/** True for a directive without a value, and false for one that is absent. */
type Setting = string | number | boolean;
type Directives = Map<string, { setting: Setting; line: number }>;

export interface ConfigFile {
  path: string;
  globals: Directives;
  blocks: { logs: string[]; directives: Directives; end: number }[];
}

const SCRIPT = /^(prerotate|postrotate|firstaction|lastaction|preremove)$/;
/** Files that logrotate passes over in an included directory. */
const TABOO = /(,v|~|\.(bak|cfsaved|disabled|dpkg-\w+|new|old|orig|rpm(new|orig|save)|swp|ucf-\w+|rhn-cfg-tmp-.*))$/;

function settingOf(value: Value): Setting {
  if (typeof value === 'boolean') return value;
  const text = str(value ?? '').trim();
  if (text.includes('\n')) throw new ExecutionError('A setting of logrotate must be one line');
  return /^(0|[1-9]\d*)$/.test(text) ? Number(text) : text.replace(/\s+/g, ' ') || false;
}

function parse(path: string, lines: string[]): ConfigFile {
  const file: ConfigFile = { path, globals: new Map(), blocks: [] };
  let logs: string[] = [];
  let directives = file.globals;
  let inScript = false;
  lines.forEach((raw, line) => {
    const text = raw.trim();
    if (inScript) {
      inScript = text !== 'endscript';
    } else if (text.startsWith('}')) {
      file.blocks.push({ logs, directives, end: line });
      logs = [];
      directives = file.globals;
    } else if (directives === file.globals && /^[/"'~{]/.test(text)) {
      const [names = '', opened] = text.split(/\{(?=\s*(?:#|$))/);
      logs.push(...splitWords(names));
      if (opened !== undefined) directives = new Map();
    } else if (/^\w/.test(text)) {
      const [, name = '', value] = /^(\w+)[\s=]*(.*)/.exec(text) ?? [];
      inScript = SCRIPT.test(name);
      directives.set(name === 'include' && directives.has(name) ? text : name, {
        setting: value ? settingOf(value) : true,
        line,
      });
    }
  });
  return file;
}

/** The main file, and then those that it includes. */
export async function readConfig(path: string, files: ConfigFile[] = []): Promise<ConfigFile[]> {
  if (!isFile(path)) throw new PrerequisiteError(`${path} does not exist`);
  const file = parse(path, await readLines(path));
  files.push(file);
  for (const [name, { setting }] of file.globals) {
    if (!/^include\b/.test(name)) continue;
    const target = String(setting);
    const paths = isFolder(target)
      ? namesIn(target)
          .filter((one) => !TABOO.test(one))
          .map((one) => childPath(target, one))
      : [target];
    for (const one of paths.filter(isFile))
      if (!files.some((known) => known.path === one)) await readConfig(one, files);
  }
  return files;
}

export interface Edit {
  /** Says which directive it is. */
  subject: string;
  old: Setting;
  new: Setting;
  write(context: Context): Promise<unknown>;
}

export async function prepareEdit(args: {
  key: string;
  value: Value;
  setting: Value;
  conf_file: string;
}): Promise<Edit> {
  const { key } = args;
  const inBlock = args.setting !== null;
  const name = inBlock ? str(args.value) : key;
  const wanted = settingOf(inBlock ? args.setting : args.value);
  if (!/^\w+$/.test(name) || SCRIPT.test(name) || key.includes('\n')) {
    throw new ExecutionError(
      `'${name}' is no directive of one line. For a block, give the directive as 'value' and its value as 'setting'.`,
    );
  }
  const holds = (file: ConfigFile): boolean =>
    inBlock ? file.blocks.some(({ logs }) => logs.includes(key)) : file.globals.has(key);
  const locate = (file: ConfigFile) => {
    const block = inBlock ? file.blocks.findLast(({ logs }) => logs.includes(key)) : undefined;
    return { block, found: (inBlock ? block?.directives : file.globals)?.get(name) };
  };
  const holder = (await readConfig(args.conf_file)).find(holds);
  const path = holder?.path ?? args.conf_file;
  const text = wanted === true ? name : `${name} ${wanted}`;
  const edit = (lines: string[]): string[] => {
    const { block, found } = locate(parse(path, lines));
    if (found)
      return lines.toSpliced(
        found.line,
        1,
        ...(wanted === false ? [] : [/^\s*/.exec(lines[found.line] ?? '')?.[0] + text]),
      );
    if (wanted === false) return lines;
    // A global directive counts only for the blocks after it.
    if (!inBlock) return [text, ...lines];
    if (block) return lines.toSpliced(block.end, 0, `    ${text}`);
    return [...lines, `${/\s/.test(key) ? `"${key}"` : key} {`, `    ${text}`, '}'];
  };
  return {
    subject: inBlock ? `Block '${key}' command '${name}'` : `Command '${key}'`,
    old: (holder && locate(holder).found?.setting) ?? false,
    new: wanted,
    write: (context) => editLines(context, path, edit),
  };
}
