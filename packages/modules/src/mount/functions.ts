import { type Context, defineFunction, type ExecutionModule, param, runChecked } from '@brine/sdk';
import { Dict, dict } from '@brine/value';
import { readTags } from '../shared/os/blkid.ts';
import { allOptions, escapeField, type Mount, mountHolding, readMounts, readSwaps } from '../shared/proc/mounts.ts';
import { judgeEntry, readFstab, removeEntry, setEntry } from './fstab.ts';
import { mount, mountAt, realPath, remount, swapOn, unmount } from './operations.ts';
import { config, device, dump, fstype, match_on, mkmnt, name, not_change, opts, pass_num, user } from './params.ts';

const util = param.unsupported('mount images with guestfs or qemu-nbd through `cmd.run`', 'mount');
const path = param.text('The path.');
const swap = param.text('The swap device or file.');

async function describeActive(context: Context, extended: boolean): Promise<Dict> {
  const tags = extended ? await readTags(context) : undefined;
  const describe = (active: Mount): Dict => {
    const common = { device: escapeField(active.device), alt_device: active.device, fstype: active.fstype };
    if (!tags) return dict({ ...common, opts: allOptions(active) });
    const [major, minor] = active.deviceNumber.split(':');
    return dict({
      mountid: active.id,
      parentid: active.parentId,
      major,
      minor,
      root: escapeField(active.root),
      opts: active.opts,
      ...common,
      superopts: active.superopts,
      device_uuid: tags.get(active.device)?.get('UUID')?.toLowerCase() ?? null,
      device_label: tags.get(active.device)?.get('LABEL') ?? null,
    });
  };
  return new Dict((await readMounts()).map((active) => [escapeField(active.point), describe(active)]));
}

export const mountFunctions: ExecutionModule = {
  doc: 'Mounts, swap and `/etc/fstab`.',
  functions: {
    active: defineFunction({
      doc: 'Returns what is mounted, by mount point.',
      params: { extended: param.flag('Add device numbers, UUIDs and labels.').default(false) },
      run: ({ extended }, context) => describeActive(context, extended),
    }),
    is_mounted: defineFunction({
      doc: 'Tells whether something is mounted at a path.',
      params: { name },
      run: async (args) => (await mountAt(args.name)) !== undefined,
    }),
    get_mount_from_path: defineFunction({
      doc: 'Returns the mount point of the file system that holds a path.',
      params: { path },
      run: async (args) => mountHolding(await readMounts(), realPath(args.path))?.point ?? '/',
    }),
    get_device_from_path: defineFunction({
      doc: 'Returns the device of the file system that holds a path.',
      params: { path },
      run: async (args) => mountHolding(await readMounts(), realPath(args.path))?.device ?? null,
    }),
    fstab: defineFunction({
      doc: 'Returns the entries of fstab, by mount point. One that is listed again gets `_` added.',
      params: { config },
      async run(args) {
        const listed = new Dict();
        for (const entry of await readFstab(args.config)) {
          let key = escapeField(entry.name);
          while (listed.has(key)) key += '_';
          const source = escapeField(entry.device);
          listed.set(
            key,
            dict({
              device: source,
              fstype: entry.fstype,
              opts: entry.opts.split(','),
              dump: entry.dump,
              pass: entry.pass_num,
            }),
          );
        }
        return listed;
      },
    }),
    set_fstab: defineFunction({
      doc: 'Adds or updates an fstab entry. Returns `new`, `change` or `present`.',
      params: {
        name,
        device,
        fstype,
        opts,
        dump,
        pass_num,
        config,
        test: param.flag('Change nothing.').default(false),
        match_on,
        not_change,
      },
      lenient: true,
      run(args, context) {
        const request = { ...args, entry: { ...args, opts: args.opts.join(',') } };
        return args.test ? judgeEntry(request) : setEntry(context, request);
      },
    }),
    rm_fstab: defineFunction({
      doc: 'Removes an fstab entry.',
      params: { name, device: device.optional(), config },
      run: (args, context) => removeEntry(context, args.config, args.name, args.device).then(() => true),
    }),
    mount: defineFunction({
      doc: 'Mounts a device. Without one, it mounts what fstab lists.',
      params: { name, device: device.optional(), mkmnt, fstype: fstype.default(''), opts, user, util },
      run: (args, context) => mount(context, args).then(() => true),
    }),
    remount: defineFunction({
      doc: 'Gives a mount new options, or mounts it if it is not mounted.',
      params: { name, device, mkmnt, fstype: fstype.default(''), opts, user },
      run: (args, context) => remount(context, args).then(() => true),
    }),
    umount: defineFunction({
      doc: 'Unmounts a mount point.',
      params: {
        name,
        device: param.ignored('The mount point says what to unmount.'),
        user,
        util,
        lazy: param.flag('Detach it now, and finish once it is no longer busy.').default(false),
      },
      async run(args, context) {
        if (!(await mountAt(args.name))) return `${args.name} does not have anything mounted`;
        await unmount(context, args.name, args.user, args.lazy);
        return true;
      },
    }),
    swaps: defineFunction({
      doc: 'Returns the swap areas in use.',
      params: {},
      run: async () => new Dict(Array.from(await readSwaps(), ([key, stats]) => [key, dict(stats)])),
    }),
    swapon: defineFunction({
      doc: 'Starts to use a swap area.',
      params: { name: swap, priority: param.int('Its priority.').optional() },
      async run(args, context) {
        const isNew = !(await readSwaps()).has(realPath(args.name));
        if (isNew) await swapOn(context, args.name, args.priority);
        return { stats: (await readSwaps()).get(realPath(args.name)), new: isNew };
      },
    }),
    swapoff: defineFunction({
      doc: 'Stops using a swap area. Returns None if it was not in use.',
      params: { name: swap },
      async run(args, context) {
        if (!(await readSwaps()).has(realPath(args.name))) return null;
        await runChecked(context, ['swapoff', '--', args.name]);
        return true;
      },
    }),
  },
};
