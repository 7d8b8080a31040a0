import { stat } from 'node:fs/promises';
import { isAbsolute, join, posix } from 'node:path';
import type { FileSource } from '@brine/files';
import { unlessMissing } from '@brine/runtime';
import { type Args, type Context, param } from '@brine/sdk';
import { Dict, mergeInto, str, truthy, type Value } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';
import { RenderError } from '../../errors.ts';
import { renderData } from '../../pipeline.ts';
import { decodeSource, textOrBytes } from '../../text.ts';
import { targetMatches } from '../../top.ts';
import { type ExternalSource, folderSource, readSettings, safeId } from './source.ts';

const PARAMS = {
  root_dir: param.text('The folder that holds hosts/ and nodegroups/.'),
  follow_dir_links: param.flag('Read the folders that links lead to.').default(false),
  debug: param.ignored('Only adds log lines.'),
  keep_newline: param.value('True, or globs of the files that keep their last line end.').default(false),
  render_default: param.text('The pipeline of a template without a #! line.').optional(),
  renderer_blacklist: param.list('Renderers that templates may not use.').optional(),
  renderer_whitelist: param.list('The only renderers that templates may use.').optional(),
  template: param.flag('Render each file.').default(false),
};
type Settings = Args<typeof PARAMS>;

async function fileValue(context: Context, settings: Settings, path: string, whole: Uint8Array): Promise<Value> {
  const { keep_newline: keep } = settings;
  const keeps = Array.isArray(keep) ? keep.some((glob) => matchesGlob(path, posix.normalize(str(glob)))) : truthy(keep);
  const ending = whole.at(-1) !== 0x0a || keeps ? 0 : whole.at(-2) === 0x0d ? 2 : 1;
  const content = whole.subarray(0, whole.length - ending);
  if (!settings.template) return textOrBytes(content);
  const opts = context.opts.copy();
  for (const list of ['renderer_blacklist', 'renderer_whitelist'] as const) opts.set(list, settings[list] ?? null);
  const source = { text: decodeSource(content, path), path, saltenv: context.saltenv };
  return (await renderData(context.derive({ opts }), { ...source, defaultPipeline: settings.render_default })).data;
}

/** Folders become mappings, and files their values. */
async function readTree(context: Context, settings: Settings, tree: FileSource, top: string): Promise<Dict> {
  const { files, folders, links } = await tree.list('base', top);
  const closed = settings.follow_dir_links ? [] : links.map(([link]) => `${link}/`);
  const wanted = (path: string): boolean => !closed.some((link) => path.startsWith(link));
  const nodes = new Map([[top, new Dict()]]);
  const put = (path: string, value: Value): void =>
    void nodes.get(posix.dirname(path))?.set(posix.basename(path), value);
  for (const folder of folders.filter(wanted)) {
    const node = new Dict();
    nodes.set(folder, node);
    put(folder, node);
  }
  for (const path of files.filter(wanted)) {
    const content = await tree.read('base', path);
    if (!content) throw new RenderError(`${path} vanished while it was being read`);
    put(path, await fileValue(context, settings, posix.relative(top, path), content));
  }
  return nodes.get(top) ?? new Dict();
}

/** A relative root_dir is looked for in each root of the pillar environment, and need not be in all. */
async function treesOf(context: Context, rootDir: string): Promise<FileSource[]> {
  if (isAbsolute(rootDir)) {
    if (!(await unlessMissing(stat(rootDir)))?.isDirectory()) throw new RenderError(`${rootDir} is not a folder`);
    return [folderSource(rootDir)];
  }
  const roots = context.options.pillar_roots.get(context.options.pillarenv || null);
  if (!Array.isArray(roots)) throw new RenderError('a relative root_dir needs a pillarenv that is in pillar_roots');
  return roots.map((root) => folderSource(join(str(root), rootDir)));
}

export const fileTree: ExternalSource = async (context, given) => {
  const settings = readSettings('file_tree', PARAMS, given);
  const folders: string[] = [];
  for (const group of Array.from(context.options.nodegroups.keys(), str).sort()) {
    if (await targetMatches(context, group, 'nodegroup')) folders.push(posix.join('nodegroups', group));
  }
  folders.push(`hosts/${safeId(context, /\n/)}`);
  const pillar = new Dict();
  for (const tree of await treesOf(context, settings.root_dir)) {
    for (const folder of folders) mergeInto(pillar, await readTree(context, settings, tree, folder));
  }
  return pillar;
};
