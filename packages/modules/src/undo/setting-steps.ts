import { type Context, ExecutionError, type Firewall, type Setting } from '@brine/sdk';
import { type Dict, equals, str, type Value } from '@brine/value';
import type { Action } from '../service/manager.ts';
import { act, prepare, reaches, setEnabled } from '../service/operations.ts';
import { systemdIsRunning } from '../shared/os/boot.ts';
import { CHANGED_SINCE, type RunChanges, type SettingChange, type UndoStep } from './changes.ts';
import { FIREWALLS, restoreTables } from './firewalls.ts';
import { readSetting } from './settings.ts';

type Of<Kind extends Setting['kind']> = Extract<Setting, { kind: Kind }>;
type Verdict = 'nothing' | 'restore' | 'changed since';

function judge(before: Value, after: Value | undefined, now: Value): Verdict {
  if (equals(now, before) || (after !== undefined && equals(after, before))) return 'nothing';
  return after === undefined || equals(now, after) ? 'restore' : 'changed since';
}

/** For a setting that is a mapping of parts. */
function judgePart({ before, after }: SettingChange, now: Value, part: Value): Verdict {
  const of = (value: Value): Value => (value as Dict).get(part) ?? null;
  return judge(of(before), after === undefined ? undefined : of(after), of(now));
}

async function valueSteps(context: Context, setting: Of<'value'>, change: SettingChange): Promise<UndoStep[]> {
  const { name, write } = setting;
  const now = await readSetting(context, setting);
  const verdict = judge(change.before, change.after, now);
  if (verdict !== 'restore') return verdict === 'nothing' ? [] : [{ subject: 'value', name, refusal: CHANGED_SINCE }];
  const restore = (): Promise<unknown> => context.call(write.fun, [...write.args, change.before]);
  const changes = { value: 'as before the run' };
  return [{ subject: 'value', name, changes, expected: 'Would be put back', done: 'Put back', act: restore }];
}

async function firewallSteps(
  context: Context,
  name: Firewall,
  change: SettingChange,
  force: boolean,
): Promise<UndoStep[]> {
  const now = (await readSetting(context, change.setting)) as Dict;
  const before = change.before as Dict;
  return [...new Set([...before.keys(), ...now.keys()].map(str))].flatMap((table): UndoStep[] => {
    const verdict = judgePart(change, now, table);
    const named = { subject: 'firewall', name: `${name} ${table}` };
    if (verdict === 'nothing') return [];
    if (verdict === 'changed since' && !force) return [{ ...named, refusal: CHANGED_SINCE }];
    const restore = (): Promise<void> => restoreTables(context, name, [table], before);
    const changes = { rules: 'as before the run' };
    return [{ ...named, changes, expected: 'Would be put back', done: 'Put back', act: restore }];
  });
}

const DONE: Record<Action, string> = {
  start: 'started',
  stop: 'stopped',
  restart: 'restarted',
  reload: 'reloaded',
  'force-reload': 'reloaded',
};

function actionStep(context: Context, { name, sig }: Of<'service'>, action: Action): UndoStep {
  const done = DONE[action];
  return {
    subject: 'service',
    name,
    changes: { [name]: done },
    expected: `Would be ${done}`,
    done: `The service was ${done}`,
    async act() {
      await prepare(context, name, { sig });
      // A service that kept crashing has used up its starts.
      if (action !== 'stop' && systemdIsRunning()) await context.exec(['systemctl', 'reset-failed', '--', name]);
      await act(context, name, action, {});
      if (await reaches(context, name, action === 'stop' ? 'stopped' : 'running', sig)) return;
      throw new ExecutionError(`The service ${name} could not be ${done}`);
    },
  };
}

function bootStep(context: Context, { name }: Of<'service'>, enable: boolean): UndoStep {
  const done = enable ? 'enabled' : 'disabled';
  return {
    subject: 'boot',
    name,
    changes: { [name]: done },
    expected: `Would be ${done}`,
    done: `The service was ${done}`,
    act: () => prepare(context, name, {}).then(() => setEnabled(context, name, enable)),
  };
}

/** As opposed to stopped by someone. Only systemd can tell. */
async function hasCrashed(context: Context, name: string): Promise<boolean> {
  if (!systemdIsRunning()) return false;
  const { stdout } = await context.exec(['systemctl', 'is-active', '--', name]);
  return ['failed', 'activating'].includes(stdout.toString().trim());
}

/** A service stops while it still has the run's files, and starts once it has its old ones. */
export interface SettingSteps {
  beforeFiles: UndoStep[];
  afterFiles: UndoStep[];
}

async function addServiceSteps(
  context: Context,
  setting: Of<'service'>,
  change: SettingChange,
  reaction: Action | undefined,
  { beforeFiles, afterFiles }: SettingSteps,
): Promise<void> {
  const now = (await readSetting(context, setting)) as Dict;
  const before = change.before as Dict;
  if (judgePart(change, now, 'enabled') === 'restore') {
    const enable = before.get('enabled') === true;
    (enable ? afterFiles : beforeFiles).push(bootStep(context, setting, enable));
  }
  const wasRunning = before.get('running') === true;
  if (judgePart(change, now, 'running') === 'restore') {
    (wasRunning ? afterFiles : beforeFiles).push(actionStep(context, setting, wasRunning ? 'start' : 'stop'));
  } else if (!wasRunning && now.get('running') !== true && (await hasCrashed(context, setting.name))) {
    // The run started it, and systemd may still be trying to.
    if ((change.after as Dict | undefined)?.get('running')) beforeFiles.push(actionStep(context, setting, 'stop'));
  } else if (reaction && wasRunning) {
    if (now.get('running')) afterFiles.push(actionStep(context, setting, reaction));
    else if (await hasCrashed(context, setting.name)) afterFiles.push(actionStep(context, setting, 'restart'));
    else afterFiles.push({ subject: 'service', name: setting.name, refusal: 'Left alone: it has been stopped since' });
  }
}

/** `undone` has the states whose files are put back. */
export async function settingSteps(
  context: Context,
  run: RunChanges,
  undone: ReadonlySet<string>,
  forceFirewall: boolean,
): Promise<SettingSteps> {
  const steps: SettingSteps = { beforeFiles: [], afterFiles: [] };
  const reactionOf = (name: string): Action | undefined =>
    run.reactions.find(
      ({ service, triggers }) =>
        service === name && (triggers.length > 0 ? triggers.some((state) => undone.has(state)) : undone.size > 0),
    )?.action;
  async function add(change: SettingChange): Promise<void> {
    const { setting } = change;
    if (setting.kind === 'service') await addServiceSteps(context, setting, change, reactionOf(setting.name), steps);
    else if (setting.kind === 'value') steps.beforeFiles.push(...(await valueSteps(context, setting, change)));
    else steps.afterFiles.push(...(await firewallSteps(context, setting.name, change, forceFirewall)));
  }
  // Firewalls come last, as stopping or reloading a service may flush them.
  const rank = ({ setting }: SettingChange): number =>
    setting.kind === 'firewall' ? FIREWALLS.indexOf(setting.name) : -1;
  for (const change of [...run.settings.values()].sort((a, b) => rank(a) - rank(b))) {
    await add(change).catch((error: Error) => {
      const { kind, name } = change.setting;
      steps.afterFiles.push({ subject: kind, name, refusal: `Cannot be read: ${error.message}` });
    });
  }
  steps.beforeFiles.reverse();
  return steps;
}
