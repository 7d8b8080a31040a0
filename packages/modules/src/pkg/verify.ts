import { type Args, ArgumentError, type Context, defineFunction, ExecutionError, param } from '@brine/sdk';
import { Dict, dict, isDict, str, truthy } from '@brine/value';
import { managerOf } from './provider.ts';
import { checkedName } from './requests.ts';

/** What each of the nine columns of `rpm --verify` compares, as Salt names it. */
const COLUMNS = [
  'size',
  'mode',
  'md5sum',
  'device major/minor number',
  'readlink path',
  'user',
  'group',
  'mtime',
  'capabilities',
];
const FILE_TYPES: Record<string, string> = { c: 'config', d: 'doc', g: 'ghost', l: 'license', r: 'readme' };
const FINDING = /^(missing|[\w.?]{9}) +(?:(\w) )?(\/.*)$/gm;

const verifyParams = {
  ignore_types: param.commaList('Kinds of file to pass over: config, doc, ghost, license or readme.').default([]),
  verify_options: param.commaList('Options of `rpm --verify` without their dashes, such as `nomtime`.').default([]),
};
export type VerifyOptions = Args<typeof verifyParams>;

export const pkg_verify = param
  .custom(
    'boolean or list',
    'dnf: reinstall a package whose files were altered. A list may hold `ignore_types` and `verify_options`, as `pkg.verify` takes them.',
    (value): VerifyOptions | undefined => {
      if (!Array.isArray(value) && value !== true) return undefined;
      const given = new Dict([value].flat().flatMap((item) => (isDict(item) ? [...item] : [])));
      const read = (key: keyof VerifyOptions): string[] =>
        truthy(given.get(key)) ? verifyParams[key].shape.read(given.get(key) ?? null) : [];
      return { ignore_types: read('ignore_types'), verify_options: read('verify_options') };
    },
  )
  .optional();

/** The files of these installed packages, or of all, that are no longer as they were installed. */
export async function alteredFiles(context: Context, names: readonly string[], options: VerifyOptions): Promise<Dict> {
  if (managerOf(context).extension !== '.rpm') throw new ExecutionError('pkg.verify not implemented: it needs rpm');
  const strange = options.verify_options.find((option) => !/^no[a-z\d]+$/.test(option));
  if (strange !== undefined) throw new ArgumentError(`'verify_options' takes checks to leave out, not '${strange}'`);
  const flags = options.verify_options.map((option) => `--${option}`);
  const { code, stdout, stderr } = await context.exec([
    'rpm',
    '--verify',
    ...flags,
    ...(names.length > 0 ? names : ['--all']),
  ]);
  if (code !== 0 && stdout.length === 0)
    throw new ExecutionError(`Failed to verify package(s): ${stderr.toString().trim()}`);
  const absent = /^package .* is not installed$/m.exec(stdout.toString());
  if (absent) throw new ExecutionError(`Failed to verify package(s): ${absent[0]}`);
  const altered = new Dict();
  for (const [, marks = '', letter = '', path = ''] of stdout.toString().matchAll(FINDING)) {
    const type = FILE_TYPES[letter];
    if (type && options.ignore_types.includes(type)) continue;
    const mismatch = COLUMNS.filter((_, at) => /\w/.test(marks[at] ?? ''));
    altered.set(path, dict({ ...(marks === 'missing' ? { missing: true } : { mismatch }), ...(type && { type }) }));
  }
  return altered;
}

export const verify = defineFunction({
  doc: 'dnf: the files of packages that are no longer as they were installed.',
  lenient: true,
  params: { names: param.rest('The packages. Default: all.'), ...verifyParams },
  run: (args, context) => alteredFiles(context, args.names.map(str).map(checkedName), args),
});
