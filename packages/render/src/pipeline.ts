import type { Context, PythonTemplate } from '@brine/sdk';
import { BrineError, Dict, didYouMean, ParseError, positionAt, str, truthy, typeName, type Value } from '@brine/value';
import { parseJson } from '@brine/value/json';
import { parseYamlWithPositions } from '@brine/value/yaml';
import { decryptData } from './decrypt/data.ts';
import { RenderError } from './errors.ts';
import { maskedExcerpt } from './excerpts.ts';
import { fenceOf } from './fence.ts';
import type { Origin, RenderedText, TemplateRequest } from './jinja/render.ts';
import { noteOutside, noteReach } from './outside.ts';
import { parseYamlCached } from './yaml-cache.ts';

export interface DataRequest {
  text: string;
  /** What errors call the file. Within the tree, where it is in one. */
  path: string;
  saltenv: string;
  sls?: string | undefined;
  variables?: Dict | undefined;
  /** For a file without a `#!` line. Default: the `renderer` option. */
  defaultPipeline?: string | undefined;
  /** Used whatever the first line says. */
  pipeline?: string | undefined;
}

export interface Rendered {
  data: Value;
  /** "file, line N" of the source line that produced the value at this path. Meant for errors: it parses again. */
  locate(keys: Value[]): string | undefined;
}

/** What one renderer hands to the next. */
interface Stage extends Rendered {
  /** While `data` is text: where each character came from. Decrypted text has no origin, and is never quoted. */
  origin?: ((offset: number) => Origin | undefined) | undefined;
  /** `data` is text that was decrypted as a whole, so whatever is read from it is a secret. */
  secret?: boolean | undefined;
}

type Renderer = (context: Context, input: Stage, request: DataRequest) => Promise<Stage>;

const nowhere = (): undefined => undefined;

function textOf({ data }: Stage, { path }: DataRequest, renderer: string): string {
  if (typeof data === 'string') return data;
  throw new RenderError(
    `${path}: the ${renderer} renderer needs text, but was handed a value of type ${typeName(data)}`,
  );
}

function parseFailure(context: Context, cause: ParseError, format: string, input: Stage, path: string): RenderError {
  const problem = context.secrets.mask(`not valid ${format}: ${cause.problem}`);
  const origin = input.origin?.(cause.offset);
  if (!origin)
    return new RenderError(`${path}, line ${cause.position.line} of the rendered text: ${problem}`, { cause });
  const written = maskedExcerpt(origin.text, origin, context.secrets);
  const text = String(input.data);
  const rendered = `In the rendered text:\n${maskedExcerpt(text, cause.position, context.secrets)}`;
  const details = origin.text === text ? written : `${written}\n${rendered}`;
  return new RenderError(`${origin.file}, line ${origin.line}, column ${origin.column}: ${problem}`, {
    cause,
    details,
  });
}

function parser(format: string, parse: (text: string) => Value): Renderer {
  return async (context, input, request) => {
    const text = textOf(input, request, format.toLowerCase());
    const fence = fenceOf(context);
    let data: Value;
    try {
      data = fence ? fence.parse(text) : parse(text);
    } catch (cause) {
      throw cause instanceof ParseError ? parseFailure(context, cause, format, input, request.path) : cause;
    }
    if (input.secret) context.secrets.add(data);
    let positions: ReturnType<typeof parseYamlWithPositions> | undefined;
    const locate = (keys: Value[]): string | undefined => {
      if (format !== 'YAML' || fence) return undefined;
      positions ??= parseYamlWithPositions(text);
      const offset = positions.offsetOf(keys);
      const origin = offset === undefined ? undefined : input.origin?.(offset);
      return origin && `${origin.file}, line ${origin.line}`;
    };
    return { data: truthy(data) ? data : new Dict(), locate };
  };
}

/** JSON has no comments, so the `#!` line is blanked, which keeps every position. */
function parseJsonFile(text: string): Value {
  const body = text.replace(/^#!.*/, (line) => ' '.repeat(line.length));
  return body.trim() === '' ? null : parseJson(body);
}

function decrypter(name: string): Renderer {
  return async (context, input, { path }) => {
    const data = await decryptData(context, input.data, name, (keys) => input.locate(keys) ?? path);
    return data === input.data ? input : { data, locate: nowhere, secret: true };
  };
}

const jinja: Renderer = async (context, input, request) => {
  const { renderJinja } = await import('./jinja/render.ts');
  const text = textOf(input, request, 'jinja');
  const rendered = await renderJinja(context, {
    ...request,
    sls: request.sls ?? '',
    text,
    shield: fenceOf(context),
  }).catch((error: unknown) => {
    throw input.secret && error instanceof RenderError ? new RenderError(error.summary) : error;
  });
  return {
    data: rendered.text,
    locate: nowhere,
    secret: input.secret,
    origin: input.secret ? undefined : rendered.origin,
  };
};

const py: Renderer = async (context, input, request) => {
  const { path, saltenv, sls = '' } = request;
  const { locationVariables } = await import('./jinja/render.ts');
  const variables = new Dict([...(await locationVariables(context, saltenv, path, sls)), ...(request.variables ?? [])]);
  const data = await runPython(context, { text: textOf(input, request, 'py'), path, saltenv, variables });
  if (input.secret) context.secrets.add(data);
  return { data: data ?? new Dict(), locate: nowhere, secret: input.secret };
};

function runPython(context: Context, template: PythonTemplate): Promise<Value> {
  return context.extensions.renderPython(template, context).catch((cause: unknown) => {
    throw cause instanceof BrineError ? new RenderError(cause.message, { cause }) : cause;
  });
}

const yaml = parser('YAML', parseYamlCached);

/** As `parser`, for a format whose reader is loaded on first use. */
function lazyParser(format: string, load: () => Promise<(text: string) => Value>): Renderer {
  return async (context, input, request) => parser(format, await load())(context, input, request);
}

const stateconf: Renderer = async (context, input, request) => {
  const { renderStateconf } = await import('./stateconf.ts');
  const words = /(?:^|\|)\s*stateconf([^|]*)/.exec(pipelineOf(context, request).pipeline)?.[1]?.trim() ?? '';
  const render = async (text: string, pipeline: string, own: Dict): Promise<Value> => {
    const variables = new Dict([...(request.variables ?? []), ...own]);
    return (await renderData(context, { ...request, text, pipeline, variables })).data;
  };
  const data = await renderStateconf({ path: request.path, sls: request.sls ?? '', words, input: input.data, render });
  if (input.secret) context.secrets.add(data);
  return { data, locate: nowhere };
};

/** `note` is for one that depends on more than its input. */
const RENDERERS = new Map<string, { render: Renderer; note?: typeof noteReach }>([
  ['jinja', { render: jinja }],
  ['py', { render: py, note: noteReach }],
  ['yaml', { render: yaml }],
  ['json', { render: parser('JSON', parseJsonFile) }],
  ['toml', { render: lazyParser('TOML', async () => (await import('@brine/value/toml')).parseToml) }],
  ['yamlex', { render: lazyParser('YAMLEX', async () => (await import('@brine/value/yaml/extended')).parseYamlex) }],
  ['stateconf', { render: stateconf }],
  ['gpg', { render: decrypter('gpg'), note: noteOutside }],
  ['nacl', { render: decrypter('nacl'), note: noteOutside }],
]);

export const ownRenderers = (): string[] => [...RENDERERS.keys()];

async function noRenderer(context: Context, name: string, path: string): Promise<never> {
  const known = ownRenderers();
  const advice = (await context.extensions.advice('renderers', name)) || didYouMean(name, known);
  throw new RenderError(`${path}: there is no renderer '${name}'. Brine has ${known.join(', ')}.${advice}`);
}

function libraryRenderer(name: string): Renderer {
  return async (context, input, request) => {
    const { path, saltenv, sls = '' } = request;
    const { locationVariables } = await import('./jinja/render.ts');
    const { renderThroughLibrary } = await import('./library-renderer.ts');
    const location = await locationVariables(context, saltenv, path, sls);
    const variables = new Dict([...location, ...(request.variables ?? [])]);
    const line = request.pipeline ?? /^\uFEFF?#!(.*)/.exec(request.text)?.[1] ?? '';
    const parts = line.split('|').map((part) => part.trim().split(/\s+/));
    const argline =
      parts
        .find(([first]) => first === name)
        ?.slice(1)
        .join(' ') ?? '';
    const data = await renderThroughLibrary(context, name, {
      data: input.data,
      path,
      saltenv,
      sls,
      argline,
      variables,
    });
    if (data === undefined) return noRenderer(context, name, path);
    if (typeof data === 'string' && fenceOf(context)) {
      throw new RenderError(
        `${path}: the ${name} renderer cannot keep an event's data from being read as YAML. Use jinja.`,
      );
    }
    if (input.secret && typeof data !== 'string') context.secrets.add(data);
    return { data: data ?? new Dict(), locate: nowhere, secret: input.secret };
  };
}

const noteLibraryRenderer: typeof noteReach = (context, name, path) => noteReach(context, `the renderer ${name}`, path);

async function rendererNamed(context: Context, name: string, path: string): Promise<Renderer> {
  if (!RENDERERS.has(name) && !context.options.salt_python) return noRenderer(context, name, path);
  const renderer = RENDERERS.get(name) ?? { render: libraryRenderer(name), note: noteLibraryRenderer };
  const { renderer_whitelist: allowed, renderer_blacklist: denied, disable_renders: disabled } = context.options;
  if ((allowed.length > 0 && !allowed.includes(name)) || denied.includes(name)) {
    throw new RenderError(`${path}: renderer_whitelist or renderer_blacklist forbids the renderer '${name}'`);
  }
  if (disabled.includes(name)) throw new RenderError(`${path}: disable_renders forbids the renderer '${name}'`);
  renderer.note?.(context, name, path);
  return renderer.render;
}

/** Reads `jinja | yaml -o`, and the older spelling `yaml_jinja`. */
function rendererNames(pipeline: string): string[] {
  const parts = pipeline.replace(/^\s*(yaml|json)_(\w+)\s*$/, '$2|$1').split('|');
  return parts.map((part) => part.trim().split(/\s/, 1)[0] ?? '');
}

function pipelineOf(context: Context, request: DataRequest): { text: string; pipeline: string; names: string[] } {
  const text = request.text.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n');
  const pipeline =
    request.pipeline ??
    /^#!(?!\/)(.*)/.exec(text)?.[1] ??
    request.defaultPipeline ??
    (context.options.renderer || 'jinja|yaml');
  return { text, pipeline, names: rendererNames(pipeline) };
}

/** Throws for what is wrong with a file whatever minion it is rendered for. It runs no template. */
export async function checkSyntax(context: Context, request: DataRequest): Promise<void> {
  const { text, names } = pipelineOf(context, request);
  for (const name of names) await rendererNamed(context, name, request.path);
  if (names[0] === 'jinja' && /\{[{%#]/.test(text)) {
    (await import('./jinja/render.ts')).parseJinja(context, { path: request.path, text });
  } else if (names.every((name) => ['jinja', 'yaml', 'json'].includes(name))) await renderData(context, request);
}

/** Runs a file through the renderers that its `#!` line names, or the default ones. */
export async function renderData(context: Context, request: DataRequest): Promise<Rendered> {
  const { path } = request;
  const { text, names } = pipelineOf(context, request);
  const renderers: Renderer[] = [];
  for (const name of names) renderers.push(await rendererNamed(context, name, path));
  let stage: Stage = { data: text, locate: nowhere, origin: (at) => ({ file: path, text, ...positionAt(text, at) }) };
  for (const renderer of renderers) stage = await renderer(context, stage, request);
  const fence = fenceOf(context);
  return { data: fence ? fence.fill(stage.data) : stage.data, locate: stage.locate };
}

/** Reads rendered text as YAML, with errors that point into its template. */
export async function parseRendered(context: Context, { text, origin }: RenderedText, path: string): Promise<Value> {
  return (await yaml(context, { data: text, locate: nowhere, origin }, { text, path, saltenv: context.saltenv })).data;
}

/** Those of Salt's renderers that make text. */
const SALT_ENGINES = ['cheetah', 'genshi', 'mako', 'wempy'];

/** Renders the content of a managed file. Its byte order mark is kept, and a `#!` line is only text. */
export async function renderTemplate(
  context: Context,
  { engine = 'jinja', ...request }: Omit<TemplateRequest, 'sls'> & { engine?: string | undefined },
): Promise<string> {
  if (engine === 'py') {
    noteReach(context, engine);
    const { text, path = '<template>', saltenv = context.saltenv, variables = new Dict() } = request;
    const content = await runPython(context, { text, path, saltenv, variables });
    if (typeof content === 'string') return content;
    throw new RenderError(`${path}: run() must return text, not a value of type ${typeName(content)}`);
  }
  if (engine !== 'jinja') {
    const isSalts = SALT_ENGINES.includes(engine);
    if (isSalts && context.options.salt_python) {
      const { text, path = '<template>', saltenv = context.saltenv, variables } = request;
      const renderer = await rendererNamed(context, engine, path);
      const input = { data: text, locate: nowhere };
      return str((await renderer(context, input, { text, path, saltenv, variables, pipeline: engine })).data);
    }
    const advice = isSalts ? await context.extensions.advice('renderers', engine) : '';
    throw new RenderError(`There is no template engine '${engine}'. Brine has jinja and py.${advice}`);
  }
  return (await (await import('./jinja/render.ts')).renderJinja(context, request)).text;
}
