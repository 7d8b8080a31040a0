import { posix } from 'node:path';
import { define, TemplateFunction } from '@brine/jinja';
import type { Context } from '@brine/sdk';
import { Dict, dict, isDict, ParseError, str, traverse, type Value } from '@brine/value';
import { isGlob, matchesGlob } from '@brine/value/glob';
import { RenderError } from '../../errors.ts';
import { saltEnvironment } from '../../jinja/environment.ts';
import { type RenderedText, renderIn } from '../../jinja/render.ts';
import { SaltObject } from '../../jinja/salt-object.ts';
import { parseRendered } from '../../pipeline.ts';
import { readSource, type SourceFile } from '../../sls.ts';
import { parseYamlCached } from '../../yaml-cache.ts';
import { type ExternalSource, folderSource, safeId } from './source.ts';
import { mergeLayer } from './stack-merge.ts';

const asTexts = (value: Value | undefined): string[] =>
  (Array.isArray(value) ? value : value == null ? [] : [value]).map(str);

/** The settings list configuration files, or choose among them by a value such as `grains:os`. */
async function configFiles(context: Context, settings: Value, environment: string): Promise<string[]> {
  if (!isDict(settings)) return asTexts(settings);
  const data = dict({ pillar: await context.pillar(), grains: context.grains, opts: context.opts });
  return [...settings].flatMap(([selector, choices]) => {
    if (!/^(pillar|grains|opts):/.test(str(selector)) || !isDict(choices)) {
      throw new RenderError(`'${str(selector)}' must start with pillar:, grains: or opts:, and hold a mapping`);
    }
    const value = traverse(data, selector) ?? null;
    if (isDict(value) || Array.isArray(value)) throw new RenderError(`'${str(selector)}' is not a single value`);
    return asTexts(choices.get(value) ?? (value === environment ? choices.get('__env__') : null));
  });
}

/** A configuration file lists one path a line, so a line break in a grain could name any other minion's file. */
function onOneLine(value: Value): Value {
  if (Array.isArray(value)) return value.map(onOneLine);
  if (isDict(value))
    return new Dict(
      Array.from(value, ([key, item]) => [typeof key === 'string' ? onOneLine(key) : key, onOneLine(item)]),
    );
  return typeof value === 'string' ? value.replace(/[\n\r\x85\u2028\u2029]/g, ' ') : value;
}

async function render(context: Context, file: SourceFile, config: string, own: Dict): Promise<RenderedText> {
  const follow = define('data, key, default?, delimiter?', (data, path, fallback = null, delimiter = ':') => {
    const found = traverse(data, path, str(delimiter));
    return found === undefined ? fallback : found;
  });
  const variables = dict({
    __opts__: context.opts,
    __grains__: context.grains,
    __salt__: new SaltObject(context),
    __stack__: { traverse: new TemplateFunction('traverse', follow), cfg_path: config },
    minion_id: safeId(context, /[*?[\p{Cc}\u2028\u2029]/u),
    pillar: await context.pillar(),
    pillarenv: context.options.pillarenv || null,
  });
  return renderIn(saltEnvironment({}, true), context, 'base', file, new Dict([...variables, ...own]));
}

/** A YAML list, or else lines. */
function patternsIn(text: string): string[] {
  try {
    const list = parseYamlCached(text);
    if (Array.isArray(list)) return list.filter((item) => item !== null).map(str);
  } catch (error) {
    if (!(error instanceof ParseError)) throw error;
  }
  return text.split('\n').map((line) => line.trim());
}

/** As a shell's glob: `*` matches neither `/` nor a leading dot. */
async function expand({ files }: Context, folder: string, written: string): Promise<string[]> {
  const pattern = written.startsWith(`${folder}/`) ? written.slice(folder.length + 1) : written;
  if (pattern.split('/').includes('..') || posix.isAbsolute(pattern)) {
    throw new RenderError(`the path '${pattern}' leads out of its folder`);
  }
  const steps = posix.normalize(pattern).split('/');
  if (!isGlob(pattern)) return [steps.join('/')];
  const fits = (name: string, step = ''): boolean => matchesGlob(name, step) && (step[0] === '.' || name[0] !== '.');
  const { files: paths } = await files.list('base', steps.slice(0, steps.findIndex(isGlob)).join('/'));
  return paths.filter((path) => {
    const names = path.split('/');
    return names.length === steps.length && names.every((name, at) => fits(name, steps[at]));
  });
}

async function addLayers(context: Context, config: string, source: SourceFile, below: Dict): Promise<Dict> {
  const folder = posix.dirname(config);
  let stack = below;
  const grains = onOneLine(context.grains) as Dict;
  const listing = await render(context.derive({ grains }), source, config, dict({ stack }));
  for (const pattern of patternsIn(listing.text).filter((line) => line !== '' && !line.startsWith('#'))) {
    for (const path of await expand(context, folder, pattern)) {
      const file = await readSource(context.files, 'base', path);
      if (!file) continue;
      const rendered = await render(context, file, config, dict({ stack, ymlpath: posix.join(folder, path) }));
      const layer = await parseRendered(context, rendered, path);
      if (!isDict(layer)) throw new RenderError(`${path}: a stack file must give a mapping`);
      stack = mergeLayer(stack, layer);
    }
  }
  return stack;
}

export const stack: ExternalSource = async (outer, settings) => {
  const environment = outer.options.pillarenv || outer.options.saltenv || 'base';
  let data = new Dict();
  for (const written of await configFiles(outer, settings, environment)) {
    const perEnvironment = written.includes('__env__');
    // The minion names the environment.
    if (perEnvironment && !/^\w[\w.@+-]*$/.test(environment)) continue;
    const config = written.replaceAll('__env__', environment);
    const context = outer.derive({ files: folderSource(posix.dirname(config)) });
    const source = await readSource(context.files, 'base', posix.basename(config));
    if (source) data = await addLayers(context, config, source, data);
    else if (!perEnvironment) throw new RenderError(`the configuration file ${config} does not exist`);
  }
  return data;
};
