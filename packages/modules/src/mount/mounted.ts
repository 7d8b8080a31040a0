import { existsSync } from 'node:fs';
import {
  type Args,
  type Context,
  defineState,
  ExecutionError,
  type Plan,
  param,
  pending,
  type Step,
  steps,
} from '@brine/sdk';
import { compileRegex } from '@brine/value/regex';
import type { Mount } from '../shared/proc/mounts.ts';
import { isDefault, isInEffect, isSameDevice } from './drift.ts';
import { isEntryFor, judgeEntry, readFstab, setEntry, trimPoint } from './fstab.ts';
import { makeMountPoint, mount, mountAt, remount, unmount } from './operations.ts';
import { config, device, dump, fstype, match_on, mkmnt, name, opts, pass_num, user } from './params.ts';

const params = {
  name,
  device,
  fstype,
  mkmnt,
  opts,
  dump,
  pass_num,
  config,
  persist: param.permission('Keep it in fstab.'),
  mount: param.permission('Mount it now.'),
  user,
  match_on,
  device_name_regex: param
    .texts('Patterns for the names of mounted devices that count as the right one.')
    .default([])
    .unlessEmpty(),
  extra_mount_invisible_options: param.texts('Options that the kernel does not show.').default([]).unlessEmpty(),
  extra_mount_invisible_keys: param.texts('Keys of options that the kernel does not show.').default([]).unlessEmpty(),
  extra_mount_ignore_fs_keys: param.dict('The same, by type of file system.').optional(),
  extra_mount_translate_options: param.dict('How the kernel spells an option.').optional(),
  hidden_opts: param.commaList('Options that are not compared with those in effect.').default([]).unlessEmpty(),
  bind_mount_copy_active_opts: param.ignored("A bind mount gets its source's options from the kernel."),
};
type Wanted = Args<typeof params>;

/** The options that are wanted and not in effect, and those in effect that the fstab entry is about to lose. */
async function changedOptions(context: Context, args: Wanted, active: Mount): Promise<string[]> {
  const changed = [];
  for (const option of args.opts) if ((await isInEffect(context, option, active, args)) === false) changed.push(option);
  const listed = args.persist
    ? (await readFstab(args.config)).find((entry) => isEntryFor(entry, args.name))
    : undefined;
  const keys = args.opts.map((option) => option.split('=')[0]);
  for (const option of listed?.opts.split(',') ?? []) {
    if (isDefault(option) || keys.includes(option.split('=')[0])) continue;
    if (await isInEffect(context, option, active, args)) changed.push(option);
  }
  return changed.sort();
}

async function mountAnew(context: Context, args: Wanted): Promise<void> {
  await unmount(context, args.name, args.user);
  await mount(context, args);
}

async function activeStep(context: Context, args: Wanted, active: Mount): Promise<Step> {
  // The automounter stands in for the file system until it is first used.
  if (active.fstype === 'autofs') return 'Target was already mounted';
  const excused = args.device_name_regex.some((pattern) => compileRegex(pattern).match(active.device));
  if (!excused && !(await isSameDevice(context, args, active))) {
    return {
      expected: `An umount would have been forced because devices do not match.  Watched: ${args.device}`,
      done: 'Target was successfully mounted',
      changes: {
        umount: `Forced unmount because devices don't match. Wanted: ${args.device}, current: ${active.device}`,
        mount: true,
      },
      act: () => mountAnew(context, args),
    };
  }
  const changed = (await changedOptions(context, args, active)).join(',');
  if (!changed) return 'Target was already mounted';
  const cannotRemount = /^(nfs|cvfs|fuse)/.test(args.fstype);
  return {
    expected: `Remount would be forced because options (${changed}) changed`,
    done: 'Target was already mounted',
    changes: {
      umount: `Forced ${cannotRemount ? 'unmount and mount' : 'remount'} because options (${changed}) changed`,
    },
    act: () => (cannotRemount ? mountAnew(context, args) : remount(context, args)),
  };
}

function inactiveStep(context: Context, args: Wanted): Step {
  const exists = existsSync(args.name);
  if (args.mount) {
    const ifMissing = args.mkmnt ? 'would be created and mounted' : 'does not exist and would not be created';
    return {
      expected: `${args.name} ${exists ? 'would be mounted' : ifMissing}`,
      done: 'Target was successfully mounted',
      changes: { mount: true },
      async act() {
        if (!exists && !args.mkmnt) throw new ExecutionError('Mount directory is not present');
        await mount(context, args);
      },
    };
  }
  if (exists || !args.mkmnt) return `${args.name} ${exists ? '' : 'not present and '}not mounted`;
  return {
    expected: `${args.name} would be created, but not mounted`,
    done: `${args.name} was created, not mounted`,
    changes: { mkmnt: true },
    act: () => makeMountPoint(context, args),
  };
}

async function fstabStep(context: Context, args: Wanted): Promise<Step> {
  const request = { ...args, entry: { ...args, opts: args.opts.join(',') } };
  const verdict = await judgeEntry(request);
  if (verdict === 'present') return 'Entry already exists in the fstab.';
  const isNew = verdict === 'new';
  return {
    expected: isNew
      ? `${args.name} needs to be written to the fstab in order to be made persistent.`
      : `The ${args.name} fstab entry must be updated.`,
    done: isNew ? 'Added new entry to the fstab.' : 'Updated the entry in the fstab.',
    changes: { persist: isNew ? 'new' : 'update' },
    act: () => setEntry(context, request),
  };
}

async function planMounted(given: Wanted, context: Context): Promise<Plan> {
  const args = { ...given, name: trimPoint(given.name) };
  const active = await mountAt(args.name);
  const parts: Step[] = [];
  if (!active) parts.push(inactiveStep(context, args));
  else parts.push(args.mount ? await activeStep(context, args, active) : 'Target was already mounted');
  if (args.persist) parts.push(await fstabStep(context, args));
  return steps(parts, '. ');
}

export const mounted = defineState({
  doc: 'Makes sure that a device is mounted, and listed in fstab. A watch remounts it.',
  params,
  plan: planMounted,
  onWatch: (args, context) =>
    args.mount
      ? pending(`${args.name} would be remounted`, {}, async () => {
          await remount(context, args);
          return { comment: `${args.name} remounted` };
        })
      : planMounted(args, context),
});
