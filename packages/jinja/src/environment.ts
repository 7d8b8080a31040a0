import { ValueError } from '@brine/value';
import { type Awaitable, after } from './awaitable.ts';
import { FILTERS } from './builtins/filters.ts';
import { asFunctions, FUNCTIONS } from './builtins/globals.ts';
import { TESTS } from './builtins/tests.ts';
import { execute } from './engine/execute.ts';
import { Output } from './engine/output.ts';
import { Render, type Settings } from './engine/render.ts';
import { globalLayer, runTemplate } from './engine/templates.ts';
import type { TemplateSource } from './errors.ts';
import type { EnvironmentOptions, Rendered, RenderOptions, SyntaxOptions } from './options.ts';
import { forgetRecentTexts } from './python/text.ts';
import { cachedProgram } from './syntax/cache.ts';
import { compileDelimiters } from './syntax/lexer.ts';
import { parse } from './syntax/parser.ts';

const DEFAULT_SYNTAX: SyntaxOptions = {
  blockStartString: '{%',
  blockEndString: '%}',
  variableStartString: '{{',
  variableEndString: '}}',
  commentStartString: '{#',
  commentEndString: '#}',
  lineStatementPrefix: null,
  lineCommentPrefix: null,
  trimBlocks: false,
  lstripBlocks: false,
  newlineSequence: '\n',
  keepTrailingNewline: false,
};

function checkSyntax(syntax: SyntaxOptions): void {
  const starts = [syntax.blockStartString, syntax.variableStartString, syntax.commentStartString];
  const ends = [syntax.blockEndString, syntax.variableEndString, syntax.commentEndString];
  if ([...starts, ...ends].includes('')) throw new ValueError('A Jinja delimiter cannot be empty.');
  if (new Set(starts).size < starts.length) {
    throw new ValueError("Jinja's block, variable and comment start strings must differ from one another.");
  }
  if (!['\n', '\r\n', '\r'].includes(syntax.newlineSequence)) {
    throw new ValueError("Jinja's newline sequence must be \\n, \\r\\n or \\r.");
  }
}

/** A dialect of Jinja: its syntax, filters, tests, functions and tags. It keeps nothing from one render to the next. */
export class Environment<Host = undefined> {
  readonly #settings: Settings;

  constructor(options: EnvironmentOptions<Host> = {}) {
    const given = Object.entries(options.syntax ?? {}).filter(([, value]) => value !== undefined);
    const syntax = { ...DEFAULT_SYNTAX, ...Object.fromEntries(given) };
    checkSyntax(syntax);
    const grammar = { delimiters: compileDelimiters(syntax), tags: new Map(Object.entries(options.tags ?? {})) };
    const dialect = JSON.stringify([syntax, options.tags]);
    // The engine only hands the host back to the callables that were given with it.
    const { loader, filters, tests, functions } = options as EnvironmentOptions<unknown>;
    this.#settings = {
      strict: !options.allowUndefined,
      autoescape: options.autoescape ?? false,
      newline: syntax.newlineSequence,
      loader,
      filter: new Map(Object.entries({ ...FILTERS, ...filters })),
      test: new Map(Object.entries({ ...TESTS, ...tests })),
      functions: new Map([...FUNCTIONS, ...asFunctions(functions ?? {})]),
      parse: (text) => cachedProgram(dialect, text, () => parse(text, grammar)),
    };
  }

  /** Throws the TemplateError that a render would throw for the syntax, and runs nothing. */
  parse(source: TemplateSource, options: RenderOptions<Host>): void {
    const render = new Render(this.#settings, options, source);
    try {
      render.start();
    } catch (error) {
      throw render.explain(error);
    }
  }

  /** Synchronous, in its result and in its TemplateError, until the host gives it a promise. */
  render(source: TemplateSource, options: RenderOptions<Host>): Awaitable<Rendered> {
    const render = new Render(this.#settings, options, source);
    const output = new Output(render.map);
    const fail = (error: unknown): never => {
      forgetRecentTexts();
      throw render.explain(error);
    };
    try {
      options.signal?.throwIfAborted();
      const given = { values: options.variables ?? new Map(), outer: globalLayer(render) };
      const result = after(runTemplate(render, render.start(), given, output, execute), (): Rendered => {
        forgetRecentTexts();
        if (options.shield) return { text: output.outline(), locate: () => undefined };
        return { text: output.text(), locate: (offset) => output.locate(offset) };
      });
      return result instanceof Promise ? result.catch(fail) : result;
    } catch (error) {
      return fail(error);
    }
  }
}
