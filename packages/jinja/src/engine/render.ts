import { Dict, didYouMean, messageOf, ParseError, type Value } from '@brine/value';
import { type Awaitable, after } from '../awaitable.ts';
import {
  type ChainLink,
  LimitError,
  locationIn,
  TemplateError,
  type TemplateSource,
  TemplateSyntaxError,
} from '../errors.ts';
import { LIMITS } from '../limits.ts';
import type { Loader, RenderOptions } from '../options.ts';
import type { Callable } from '../python/object.ts';
import type { Program } from '../syntax/ast.ts';
import type { Output } from './output.ts';
import { SourceMap } from './source-map.ts';
import { Tracer } from './tracer.ts';

/** What the renders of one Environment share. */
export interface Settings {
  strict: boolean;
  autoescape: boolean;
  newline: string;
  loader: Loader<unknown> | undefined;
  filter: Map<string, Callable>;
  test: Map<string, Callable>;
  functions: Map<string, Value>;
  parse(text: string): Program;
}

export interface Template extends TemplateSource {
  program: Program;
}

interface Caller {
  action: string;
  source: TemplateSource;
  at: number;
}

const TICKS_PER_CHECK = 16;
const MILLISECONDS_PER_TURN = 20;

/**
 * The state of one render. It does one thing at a time, so the place of a failure is simply the place that was
 * noted last, and no step needs a handler of its own.
 */
export class Render {
  readonly settings: Settings;
  readonly options: RenderOptions<unknown>;
  /** The offset, in the current template, of what is being done. */
  at = 0;
  /** The latest output of a macro or block. If it is printed as it is, its map is kept. */
  captured: Output | undefined;
  readonly map = new SourceMap();
  readonly tracer: Tracer | undefined;
  /** Templates that were imported without context, which are evaluated once. */
  readonly modules = new Map<Template, Value>();
  readonly #templates = new Map<string, Template>();
  readonly #callers: Caller[] = [];
  #source: TemplateSource;
  #syntaxError: TemplateSyntaxError | undefined;
  #ticks = 0;
  #now = performance.now();
  #turnStarted = this.#now;
  #deadline: number;

  constructor(settings: Settings, options: RenderOptions<unknown>, source: TemplateSource) {
    this.settings = settings;
    this.options = options;
    this.tracer = options.shield && new Tracer(options.shield);
    this.#source = source;
    this.#deadline = this.#turnStarted + (options.timeLimit ?? LIMITS.time);
  }

  /** Parses the template that the render starts from. */
  start(): Template {
    const template = this.#compile(this.#source);
    this.#source = template;
    return template;
  }

  /** Runs `work` inside another template or a macro. `action` says how control got there. */
  within<T>(action: string, source: TemplateSource, work: () => Awaitable<T>): Awaitable<T> {
    const turn = this.enter(action, source);
    return after(turn ? turn.then(work) : work(), (result) => {
      this.leave();
      return result;
    });
  }

  /** The first half of `within`. Gives a promise as `tick` does. */
  enter(action: string, source: TemplateSource): Promise<void> | undefined {
    if (this.#callers.length >= LIMITS.recursion) {
      throw new LimitError(`macros, includes and imports are nested more deeply than the limit of ${LIMITS.recursion}`);
    }
    const turn = this.tick();
    this.#callers.push({ action, source: this.#source, at: this.at });
    this.#source = source;
    this.at = 0;
    return turn;
  }

  /** Not called after an error, whose place and chain are read from what was entered. */
  leave(): void {
    const caller = this.#callers.pop() as Caller;
    this.#source = caller.source;
    this.at = caller.at;
  }

  /** Ends a render that is aborted or out of time. Most calls skip the clock, which is slow to read. */
  checkClock(): void {
    if (++this.#ticks % TICKS_PER_CHECK !== 0) return;
    const { signal, timeLimit = LIMITS.time } = this.options;
    signal?.throwIfAborted();
    this.#now = performance.now();
    if (this.#now <= this.#deadline) return;
    throw new LimitError(`rendering took longer than the limit of ${timeLimit / 1000} seconds`);
  }

  /** Called for each repetition. Gives a promise when the event loop is due a turn, in which a signal may fire. */
  tick(): Promise<void> | undefined {
    this.checkClock();
    if (!this.options.signal || this.#now - this.#turnStarted < MILLISECONDS_PER_TURN) return undefined;
    return this.#giveTurn();
  }

  async #giveTurn(): Promise<void> {
    await this.#wait(new Promise((resolve) => setImmediate(resolve)));
    this.#turnStarted = performance.now();
  }

  /** Takes what the host gave. Time spent waiting for it does not count against the limit. */
  fromHost<T>(result: Awaitable<T>): Awaitable<T> {
    return result instanceof Promise ? this.#wait(result) : result;
  }

  async #wait<T>(pending: Promise<T>): Promise<T> {
    const started = performance.now();
    const result = await pending;
    this.#deadline += performance.now() - started;
    this.options.signal?.throwIfAborted();
    return result;
  }

  resolveName(name: string, parent: string): string {
    return this.settings.loader?.join?.(name, parent, this.options.host) ?? name;
  }

  load(name: string, action: string): Awaitable<Template | undefined> {
    const known = this.#templates.get(name);
    if (known) return known;
    return after(this.fromHost(this.settings.loader?.load(name, this.options.host)), (source) => {
      if (!source) return undefined;
      return this.within(action, source, () => {
        const template = this.#compile(source);
        this.#templates.set(name, template);
        return template;
      });
    });
  }

  variables(): Dict {
    return new Dict([...(this.options.globals ?? []), ...(this.options.variables ?? [])]);
  }

  describeUnknown(kind: 'filter' | 'test', name: string): string {
    return `no ${kind} named '${name}'.${didYouMean(name, this.settings[kind].keys())}`;
  }

  #compile({ name, text }: TemplateSource): Template {
    if (text.length > LIMITS.source) {
      throw new LimitError(`the template is longer than the limit of ${LIMITS.source} characters`);
    }
    const normalized = text.includes('\r') ? text.replace(/\r\n?/g, '\n') : text;
    try {
      const program = this.settings.parse(normalized);
      const unknown = program.needs.find((need) => !this.settings[need.kind].has(need.name));
      if (unknown) throw new ParseError(this.describeUnknown(unknown.kind, unknown.name), normalized, unknown.at);
      return { name, text: normalized, program };
    } catch (error) {
      if (!(error instanceof ParseError)) throw error;
      this.#syntaxError = new TemplateSyntaxError(
        error.problem,
        { name, text: normalized },
        error.offset,
        this.#chain(),
        error,
      );
      throw this.#syntaxError;
    }
  }

  #chain(): ChainLink[] {
    return this.#callers.map(({ action, source, at }) => ({ action, ...locationIn(source, at) })).reverse();
  }

  /** What to throw for an error that ended the render. */
  explain(error: unknown): unknown {
    const { signal } = this.options;
    if (error === this.#syntaxError || (signal?.aborted && error === signal.reason)) return error;
    const overflowed = error instanceof RangeError && error.message.includes('call stack');
    const cause = overflowed
      ? new LimitError('the template or its data is nested too deeply', { cause: error })
      : error;
    return new TemplateError(messageOf(cause), this.#source, this.at, this.#chain(), cause);
  }
}
