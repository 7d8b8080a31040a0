import {
  ArgumentError,
  type Context,
  defineFunction,
  ExecutionError,
  type ExecutionModule,
  param,
  runChecked,
} from '@brine/sdk';
import { Dict, dict, type Plain, str } from '@brine/value';
import { realPath } from '../mount/operations.ts';
import { readTags } from '../shared/os/blkid.ts';
import { mountHolding, readMounts } from '../shared/proc/mounts.ts';
import { healthFunctions } from './health.ts';

const device = param.custom('path', 'The device.', (value) => {
  if (str(value).startsWith('/')) return str(value);
  throw new ArgumentError(`must be an absolute path, not '${str(value)}'`);
});
const flags = param
  .custom('text', 'Letters of flags for `df`, among `aBhHiklPtTxv`.', (value) => {
    if (/^[aBhHiklPtTxv]*$/.test(str(value))) return str(value);
    throw new ArgumentError(`must be letters among aBhHiklPtTxv, not '${str(value)}'`);
  })
  .default('');

/** A device's name and a mount point may both hold spaces, so a line is read from its four figures outwards. */
const DF_LINE = /^(.+?) +([\d.]+\w?|-) +([\d.]+\w?|-) +(-?[\d.]+\w?|-) +(\d+%|-) +(\/.*)$/gm;

async function df(context: Context, letters: string, describe: (columns: string[]) => Plain): Promise<Dict> {
  const env = { POSIXLY_CORRECT: undefined };
  const { code, stdout, stderr } = await context.exec(['df', `-P${letters.replaceAll('T', '')}`], { env });
  const rows = [...stdout.toString().matchAll(DF_LINE)];
  if (code !== 0) {
    // One mount that cannot be reached makes df fail, though it reports the others.
    const complaint = `df exited with ${code}: ${stderr.toString().trim()}`;
    if (rows.length === 0) throw new ExecutionError(complaint);
    context.log.warning(complaint);
  }
  return dict(Object.fromEntries(rows.map((row) => [row[6], describe(row.slice(1))])));
}

const BLOCKDEV_FACTS = `getro getsz getss getpbsz getiomin getioopt getalignoff getmaxsect getsize getsize64 getra
  getfra`.split(/\s+/);

async function dump(context: Context, path: string, asked: string[] | undefined): Promise<Dict> {
  const facts = BLOCKDEV_FACTS.filter((fact) => asked?.includes(fact) ?? true);
  const answers = (await runChecked(context, ['blockdev', ...facts.map((fact) => `--${fact}`), path])).split('\n');
  return new Dict(facts.map((fact, index) => [fact, answers[index] ?? null]));
}

export const diskFunctions: ExecutionModule = {
  doc: 'Disks, and the space on their file systems.',
  functions: {
    usage: defineFunction({
      doc: 'Returns the size and the use of each mounted file system, in KiB.',
      params: { args: flags },
      run: ({ args }, context) =>
        df(context, args, ([filesystem, size, used, available, capacity]) => ({
          filesystem,
          '1K-blocks': size,
          used,
          available,
          capacity,
        })),
    }),
    inodeusage: defineFunction({
      doc: 'Returns the inodes of each mounted file system.',
      params: { args: flags },
      run: ({ args }, context) =>
        df(context, `i${args}`, ([filesystem, inodes, used, free, use]) => ({ inodes, used, free, use, filesystem })),
    }),
    percent: defineFunction({
      doc: 'Returns how full each file system is, or one of them.',
      params: { args: param.text('A mount point. One that is not mounted gives an empty mapping.').optional() },
      async run({ args }, context) {
        const all = await df(context, '', (columns) => columns[4] ?? '');
        return args ? (all.get(args) ?? {}) : all;
      },
    }),
    blkid: defineFunction({
      doc: 'Returns the UUID, label and type of block devices.',
      params: {
        device: device.optional(),
        token: param.text('Only those with this tag, such as `TYPE=ext4`.').optional(),
      },
      async run(args, context) {
        const found = await readTags(context, args.device ? [args.device] : args.token ? ['-t', args.token] : []);
        return new Dict(Array.from(found, ([name, tags]) => [name, new Dict(tags)]));
      },
    }),
    fstype: defineFunction({
      doc: 'Returns the type of the file system on a device, or empty text.',
      params: { device },
      run: async (args, context) => [...(await readTags(context, [args.device])).values()][0]?.get('TYPE') ?? '',
    }),
    get_fstype_from_path: defineFunction({
      doc: 'Returns the type of the file system that holds a path.',
      params: { path: param.text('The path.') },
      run: async ({ path }) => mountHolding(await readMounts(), realPath(path))?.fstype ?? null,
    }),
    dump: defineFunction({
      doc: 'Returns what `blockdev` says about a device.',
      params: { device, args: param.commaList('Only these facts, such as `getro`.').optional() },
      run: (args, context) => dump(context, args.device, args.args),
    }),
    tune: defineFunction({
      doc: 'Changes settings of a device with `blockdev`, and returns their new values.',
      params: {
        device,
        'read-ahead': param.int('In sectors of 512 bytes.').optional(),
        'filesystem-read-ahead': param.int('In sectors of 512 bytes.').optional(),
        'read-only': param.flag('Refuse writes.').optional(),
        'read-write': param.flag('Allow writes.').optional(),
      },
      async run(args, context) {
        const changes = Object.entries({ ra: args['read-ahead'], fra: args['filesystem-read-ahead'] })
          .filter(([, sectors]) => sectors !== undefined)
          .map(([name, sectors]) => ({ words: [`--set${name}`, String(sectors)], fact: `get${name}` }));
        const isWritable = args['read-only'] === undefined ? args['read-write'] : !args['read-only'];
        if (isWritable !== undefined) changes.push({ words: [isWritable ? '--setrw' : '--setro'], fact: 'getro' });
        if (changes.length === 0) throw new ArgumentError('Give a setting to change, such as read-ahead=1024');
        await runChecked(context, ['blockdev', ...changes.flatMap(({ words }) => words), args.device]);
        return dump(
          context,
          args.device,
          changes.map(({ fact }) => fact),
        );
      },
    }),
    ...healthFunctions,
    format: defineFunction({
      doc: 'Makes a file system on a device.',
      params: {
        device,
        fs_type: param.text('Its type.').default('ext4'),
        inode_size: param.int('For ext and xfs.').optional(),
        lazy_itable_init: param.int('For ext: 0 or 1.').optional(),
        fat: param.choice(['12', '16', '32'], 'For FAT: the size of its table entries.').optional(),
        force: param.flag('Overwrite a file system that is there.').default(false),
      },
      async run({ device: path, fs_type, inode_size, lazy_itable_init, fat, force }, context) {
        const ext = fs_type.startsWith('ext');
        const xfs = fs_type === 'xfs';
        const words = [
          inode_size !== undefined && (ext || xfs) && ['-i', ext ? `${inode_size}` : `size=${inode_size}`],
          lazy_itable_init !== undefined && ext && ['-E', `lazy_itable_init=${lazy_itable_init}`],
          fat !== undefined && fs_type.endsWith('fat') && ['-F', fat],
          force && (ext || xfs) && [ext ? '-F' : '-f'],
        ].flatMap((option) => option || []);
        // Without a terminal to ask on, mke2fs overwrites whatever is there.
        const existing = force ? undefined : [...(await readTags(context, ['-p', path])).values()][0];
        if (existing?.has('TYPE') || existing?.has('PTTYPE')) {
          throw new ExecutionError(
            `${path} already holds ${existing.get('TYPE') ?? 'partitions'}. Pass force=True to overwrite it.`,
          );
        }
        await runChecked(context, ['mkfs', '-t', fs_type, ...words, path]);
        return true;
      },
    }),
    resize2fs: defineFunction({
      doc: 'Grows an ext file system to the size of its device.',
      params: { device },
      run: (args, context) => runChecked(context, ['resize2fs', args.device]).then(() => true),
    }),
    wipe: defineFunction({
      doc: 'Erases the signatures of file systems and partition tables from a device.',
      params: { device },
      run: (args, context) => runChecked(context, ['wipefs', '-a', args.device]).then(() => true),
    }),
  },
};
