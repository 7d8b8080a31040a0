import { posix } from 'node:path';
import { type Environment, type Shield, TemplateError, type TemplateLocation } from '@brine/jinja';
import type { Context } from '@brine/sdk';
import { Dict, dict, truthy } from '@brine/value';
import { RenderError } from '../errors.ts';
import { maskFrame } from '../excerpts.ts';
import type { SourceFile } from '../sls.ts';
import { configuredSyntax, saltEnvironment } from './environment.ts';
import type { Host } from './host.ts';
import { SaltObject } from './salt-object.ts';

export interface TemplateRequest {
  text: string;
  path?: string | undefined;
  saltenv?: string | undefined;
  /** Set for a file that renders to data, and empty for one that is no SLS, such as a top file. */
  sls?: string | undefined;
  variables?: Dict | undefined;
  shield?: Shield | undefined;
}

/** A place in a template, with the template's text. */
export interface Origin extends TemplateLocation {
  text: string;
}

export interface RenderedText {
  text: string;
  origin(offset: number): Origin | undefined;
}

/** `tplpath` costs a copy of the SLS file on the disk, so it is only worked out for a template that can see it. */
const SEES_TPLPATH = /tplpath|show_full_context/;

function renderFailure({ secrets }: Context, cause: TemplateError): RenderError {
  const place = `${cause.file}, line ${cause.line}, column ${cause.column}: `;
  // A render within this one has excerpts of its own, which must stay out of the summary.
  const problem = cause.cause instanceof RenderError ? cause.cause.summary : cause.problem;
  const inner = cause.cause instanceof RenderError ? cause.cause.message.slice(problem.length + 1) : '';
  const own = cause.message.slice(place.length + cause.problem.length + 1);
  const details = inner ? `${inner}\nIn ${cause.file}:\n${maskFrame(own, secrets)}` : maskFrame(own, secrets);
  return new RenderError(secrets.mask(place + problem), { cause, details });
}

/** Renders with exactly these variables. Imports come from `context.files`. */
export async function renderIn(
  environment: Environment<Host>,
  context: Context,
  saltenv: string,
  { path, text }: SourceFile,
  variables: Dict,
  { shield, findTplpath }: { shield?: Shield | undefined; findTplpath?: (() => Promise<string>) | undefined } = {},
): Promise<RenderedText> {
  const globals = variables.copy();
  const host: Host = { context, saltenv, globals, sources: new Map([[path, text]]), relative: new Map() };
  if (findTplpath) {
    host.prepare = async (source) => {
      if (!SEES_TPLPATH.test(source)) return;
      const tplpath = await findTplpath();
      for (const names of [variables, globals]) names.set('tplpath', tplpath);
    };
    await host.prepare(text);
  }
  try {
    const output = await environment.render(
      { name: path, text },
      { host, variables, globals, shield, signal: context.signal },
    );
    return {
      // Jinja drops a template's last line end, and Salt puts it back.
      text: /[\r\n]/.test(text.slice(-1)) ? `${output.text}\n` : output.text,
      origin(offset) {
        const location = output.locate(Math.min(offset, output.text.length - 1));
        return location && { ...location, text: host.sources.get(location.file) ?? '' };
      },
    };
  } catch (cause) {
    throw cause instanceof TemplateError ? renderFailure(context, cause) : cause;
  }
}

const tplpathOf = async (context: Context, saltenv: string, path: string): Promise<string> =>
  (await context.files.localPath(saltenv, path)) ?? path;

export async function locationVariables(context: Context, saltenv: string, path: string, sls: string): Promise<Dict> {
  return variablesAt(path, sls, await tplpathOf(context, saltenv, path));
}

function variablesAt(path: string, sls: string, tplpath: string): Dict {
  const tplfile = sls === '' ? posix.basename(path) : path;
  const tpldir = posix.dirname(tplfile);
  const slspath = tpldir === '.' ? '' : tpldir;
  return dict({
    sls,
    slspath,
    slsdotpath: slspath.replaceAll('/', '.'),
    slscolonpath: slspath.replaceAll('/', ':'),
    sls_path: slspath.replaceAll('/', '_'),
    tplpath,
    tplfile,
    tpldir,
    tpldot: slspath.replaceAll('/', '.'),
  });
}

/** Reads an SLS file's Jinja and runs none of it. Throws as a render would for its syntax. */
export function parseJinja(context: Context, { path, text }: SourceFile): void {
  const host: Host = {
    context,
    saltenv: context.saltenv,
    globals: new Dict(),
    sources: new Map(),
    relative: new Map(),
  };
  try {
    saltEnvironment(configuredSyntax(context, 'jinja_sls_env'), false).parse({ name: path, text }, { host });
  } catch (cause) {
    throw cause instanceof TemplateError ? renderFailure(context, cause) : cause;
  }
}

/** Renders with Salt's variables, and the syntax that the options ask for. */
export async function renderJinja(context: Context, request: TemplateRequest): Promise<RenderedText> {
  const { text, path = '<template>', saltenv = context.saltenv, sls } = request;
  const { opts, grains } = context;
  const variables = new Dict([
    ...dict({ salt: new SaltObject(context), opts, grains, pillar: await context.pillar(), saltenv }),
    ...(sls === undefined ? [] : variablesAt(path, sls, path)),
    ...(request.variables ?? []),
  ]);
  const syntax = configuredSyntax(context, truthy(variables.get('sls')) ? 'jinja_sls_env' : 'jinja_env');
  const environment = saltEnvironment(syntax, context.options.allow_undefined);
  const hasOwnPath = sls !== undefined && !request.variables?.has('tplpath');
  const findTplpath = hasOwnPath ? () => tplpathOf(context, saltenv, path) : undefined;
  return renderIn(environment, context, saltenv, { path, text }, variables, { shield: request.shield, findTplpath });
}
