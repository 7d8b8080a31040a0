import { existsSync } from 'node:fs';
import { ArgumentError, type Context, ExecutionError } from '@brine/sdk';
import { Dict, deepCopy, dict, isDict, isNumber, str, traverse, truthy, typeName, type Value } from '@brine/value';
import { type Ending, ending } from './result.ts';
import { fillSlots } from './slots.ts';

type Accepts = (value: Value) => boolean;

const isText: Accepts = (value) => typeof value === 'string' && value !== '';

/** The arguments of a state that the commands of its conditions share, where they have a command's meaning. */
const SHARED_WITH_COMMANDS: Record<string, Accepts> = {
  cwd: isText,
  prepend_path: isText,
  env: (value) => isDict(value) || (Array.isArray(value) && value.every(isDict)),
  timeout: isNumber,
  success_retcodes: truthy,
  // An account's login shell is no shell to run a condition in.
  shell: (value) => isText(value) && !/\/(nologin|false|true)$/.test(str(value)),
};

/** Without the empty ones that templates leave. */
const entriesOf = (value: Value | undefined): Value[] =>
  [value ?? []].flat().filter((entry) => entry !== null && !(isDict(entry) && entry.size === 0));

/** A call that the engine makes for itself: like a template's, and without a say in the job's return code. */
function aside(context: Context): Context {
  return context.derive({ job: { jid: context.job.jid, retcode: 0 }, inTemplate: true });
}

async function commandSucceeds(context: Context, command: string, settings = new Dict()): Promise<boolean> {
  const keywords = settings.copy().set('python_shell', true).set('ignore_retcode', true);
  return (await aside(context).call('cmd.retcode', [command], keywords)) === 0;
}

async function functionAgrees(context: Context, key: string, entry: Dict): Promise<boolean> {
  const keywords = await fillSlots(context, deepCopy(entry));
  const [fun, args, path] = ['fun', 'args', 'get_return'].map((name) => {
    const value = keywords.get(name);
    keywords.delete(name);
    return value;
  });
  if (fun === undefined) throw new ArgumentError(`A mapping under ${key} needs 'fun', the function to call`);
  const caller = aside(context);
  const returned = await caller.call(str(fun), [args ?? []].flat(), keywords);
  return caller.job.retcode === 0 && truthy(path ? traverse(returned, path) : returned);
}

/** Whether every entry holds, or why a command could not be started. */
async function allHold(context: Context, key: string, low: Dict): Promise<boolean | ExecutionError> {
  const withheld = new Set(entriesOf(low.get('cmd_opts_exclude')));
  const shared = Object.entries(SHARED_WITH_COMMANDS).flatMap(([name, accepts]) => {
    return !withheld.has(name) && accepts(low.get(name) ?? null) ? [[name, low.get(name)]] : [];
  });
  const runner = context.derive({
    runas: withheld.has('runas') ? undefined : context.runas,
    umask: withheld.has('umask') ? undefined : context.umask,
  });
  for (const entry of entriesOf(low.get(key))) {
    if (isDict(entry)) {
      if (!(await functionAgrees(context, key, entry))) return false;
    } else if (entry === '' && key === 'onlyif') {
      return new ExecutionError('its command is empty');
    } else if (typeof entry === 'string') {
      const settings = await fillSlots(context, dict(Object.fromEntries(shared)));
      try {
        if (!(await commandSucceeds(runner, entry, settings))) return false;
      } catch (error) {
        if (error instanceof ExecutionError) return error;
        throw error;
      }
    } else if (typeof entry !== 'boolean') {
      throw new ArgumentError(`${key} takes commands, or mappings with 'fun', not a value of type ${typeName(entry)}`);
    } else if (!entry) return false;
  }
  return true;
}

/** How the state ends if `creates`, `onlyif` or `unless` keeps it from running. */
export async function checkConditions(context: Context, low: Dict, afterPending: boolean): Promise<Ending | undefined> {
  const skip = (comment: string): Ending => ending(true, comment, 'conditions');
  const creates = low.get('creates');
  const paths = entriesOf(creates).map(str);
  if (paths.length > 0 && paths.every((path) => existsSync(path))) {
    return skip(Array.isArray(creates) ? 'All files in creates exist' : `${paths[0]} exists`);
  }
  if (entriesOf(low.get('onlyif')).length > 0) {
    const holds = await allHold(context, 'onlyif', low);
    const warnings = typeof holds === 'boolean' ? [] : [`onlyif could not be run: ${holds.message}`];
    if (holds !== true) return { ...skip('onlyif condition is false'), warnings };
  }
  if (entriesOf(low.get('unless')).length > 0) {
    const holds = await allHold(context, 'unless', low);
    if (holds === true) return skip('unless condition is true');
    // As in Salt, a build whose folder was cleaned away is not run again. In a dry run, though, the folder or the user
    // may be one that an earlier state would have made.
    if (holds !== false && !afterPending) {
      return { ...skip('unless condition is true'), warnings: [`unless could not be run: ${holds.message}`] };
    }
  }
  return undefined;
}

/** Lets the commands of `check_cmd` decide the result of a state that has run. */
export async function applyCheckCommands(context: Context, low: Dict, ended: Ending): Promise<Ending> {
  const commands = entriesOf(low.get('check_cmd'));
  if (commands.length === 0 || ended.result === null) return ended;
  for (const command of commands) {
    if (typeof command === 'boolean' ? command : await commandSucceeds(context, str(command))) continue;
    return { ...ended, result: false, comment: 'check_cmd determined the state failed' };
  }
  return { ...ended, result: true, comment: 'check_cmd determined the state succeeded' };
}
