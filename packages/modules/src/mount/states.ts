import {
  type Context,
  defineState,
  ExecutionError,
  param,
  pending,
  type StateModule,
  type Step,
  settled,
  steps,
} from '@brine/sdk';
import { readTags } from '../shared/os/blkid.ts';
import { readSwaps } from '../shared/proc/mounts.ts';
import { isEntryFor, judgeEntry, readFstab, removeEntry, setEntry, trimPoint } from './fstab.ts';
import { mounted } from './mounted.ts';
import { mount, mountAt, realPath, swapOn, unmount } from './operations.ts';
import { config, device, dump, fstype, match_on, name, not_change, opts, pass_num, user } from './params.ts';

const mount_by = param
  .choice(['device', 'label', 'uuid', 'partlabel', 'partuuid'], 'How fstab names the device.')
  .optional();

async function spell(context: Context, given: string, by: string | undefined): Promise<string> {
  const tag = by?.toUpperCase();
  if (!tag || given.startsWith(tag === 'DEVICE' ? '/' : `${tag}=`)) return given;
  const [[path, tags] = [], ...others] = await readTags(context, given.startsWith('/') ? [given] : ['-t', given]);
  const spelled = tag === 'DEVICE' ? path : tags?.has(tag) && `${tag}=${tags.get(tag)}`;
  if (spelled && others.length === 0) return spelled;
  throw new ExecutionError(`Device ${given} cannot be converted to ${by}`);
}

const isListed = async (path: string, point: string, source?: string): Promise<boolean> =>
  (await readFstab(path)).some((entry) => isEntryFor(entry, point, source));

export const mountStates: StateModule = {
  doc: 'Keeps file systems and swap mounted, and listed in `/etc/fstab`.',
  functions: {
    mounted,
    unmounted: defineState({
      doc: 'Makes sure that nothing is mounted at a path.',
      params: {
        name,
        device: device.optional(),
        config,
        persist: param.flag('Remove it from fstab too.').default(false),
        user,
      },
      async plan(args, context) {
        const detach: Step = {
          expected: `Mount point ${args.name} is mounted but should not be`,
          done: 'Target was successfully unmounted',
          changes: { umount: true },
          act: () => unmount(context, args.name, args.user),
        };
        const purge: Step = {
          expected: `Mount point ${args.name} needs to be purged from ${args.config} to be made persistent`,
          done: 'Removed target from fstab',
          changes: { persist: 'purged' },
          act: () => removeEntry(context, args.config, args.name, args.device),
        };
        const parts = [(await mountAt(args.name)) ? detach : 'Target was already unmounted'];
        if (args.persist)
          parts.push((await isListed(args.config, args.name, args.device)) ? purge : 'fstab entry not found');
        return steps(parts, '. ');
      },
    }),
    swap: defineState({
      doc: 'Makes sure that a swap area is in use.',
      params: {
        name: param.text('The swap device or file.'),
        persist: param.permission('Keep it in fstab.'),
        config,
      },
      async plan(args, context) {
        const path = realPath(await spell(context, args.name, 'device'));
        const stats = {};
        const activate: Step = {
          expected: `Swap ${args.name} is set to be activated`,
          done: `Swap ${args.name} activated`,
          changes: stats,
          async act() {
            await swapOn(context, path);
            Object.assign(stats, (await readSwaps()).get(path));
          },
        };
        const parts = [(await readSwaps()).has(path) ? `Swap ${args.name} already active` : activate];
        const entry = { device: args.name, name: 'none', fstype: 'swap', opts: 'defaults', dump: '0', pass_num: '0' };
        const request = { config: args.config, entry, match_on: ['device', 'fstype'], not_change: true };
        if (args.persist && (await judgeEntry(request)) === 'new') {
          parts.push({
            expected: `Swap ${args.name} is set to be added to the fstab`,
            done: 'Added new entry to the fstab.',
            changes: { persist: 'new' },
            act: () => setEntry(context, request),
          });
        }
        return steps(parts, '. ');
      },
    }),
    fstab_present: defineState({
      doc: 'Makes sure that fstab has an entry.',
      params: {
        name: device,
        fs_file: name,
        fs_vfstype: fstype,
        fs_mntops: opts,
        fs_freq: dump,
        fs_passno: pass_num,
        mount_by,
        config,
        mount: param.permission('Mount an entry that is new.'),
        match_on,
        not_change,
        fs_mount: param.ignored('For AIX.'),
      },
      async plan(args, context) {
        const point = trimPoint(args.fs_file);
        const source = { name: point, device: await spell(context, args.name, args.mount_by), fstype: args.fs_vfstype };
        const entry = { ...source, opts: args.fs_mntops.join(','), dump: args.fs_freq, pass_num: args.fs_passno };
        const verdict = await judgeEntry({ ...args, entry });
        if (verdict === 'present') return settled(`${point} entry was already in ${args.config}.`);
        const parts: Step[] = [
          {
            expected: `${point} entry will be ${verdict === 'new' ? 'written' : 'updated'} in ${args.config}.`,
            done: `${point} entry ${verdict === 'new' ? 'added' : 'updated'} in ${args.config}.`,
            changes: { persist: verdict },
            act: () => setEntry(context, { ...args, entry }),
          },
        ];
        if (verdict === 'new' && args.mount && source.fstype !== 'swap' && !(await mountAt(point))) {
          const what = `${args.name} on ${point}`;
          const act = (): Promise<void> => mount(context, { ...source, opts: args.fs_mntops });
          parts.push({ expected: `Will mount ${what}`, done: `Mounted ${what}`, changes: {}, act });
        }
        return steps(parts);
      },
    }),
    fstab_absent: defineState({
      doc: 'Makes sure that fstab has no entry for a device at a mount point.',
      params: { name: device, fs_file: name, mount_by, config },
      async plan(args, context) {
        const point = trimPoint(args.fs_file);
        const source = await spell(context, args.name, args.mount_by);
        if (!(await isListed(args.config, point, source)))
          return settled(`${point} entry is already missing in ${args.config}.`);
        const changes = { persist: 'removed' };
        return pending(`${point} entry will be removed from ${args.config}.`, changes, async () => {
          await removeEntry(context, args.config, point, source);
          return { comment: `${point} entry removed from ${args.config}.`, changes };
        });
      },
    }),
  },
};
