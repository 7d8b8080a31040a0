import { type ExtensionHost, JobExtensions, pythonSocket } from '@brine/extensions';
import type { FileSource } from '@brine/files';
import { createLogger, LOG_LEVELS, type LogLevel, type LogSink, SecretNames, Secrets } from '@brine/runtime';
import {
  type Agent,
  ArgumentError,
  bindArguments,
  type CompiledPillar,
  type Context,
  type ContextOverrides,
  noteArguments,
  optionsOf,
} from '@brine/sdk';
import { type Dict, deepCopy, dict, isDict, str, toValue } from '@brine/value';
import type { Catalog } from './catalog.ts';
import { exec, type ProcessWatcher } from './exec.ts';
import { forDevice } from './for-device.ts';
import { withExtensions } from './registry.ts';

export interface ContextOptions extends ProcessWatcher, Partial<ExtensionHost> {
  jid: string;
  /** The job may change these two, so they are its own copies. */
  opts: Dict;
  grains: Dict;
  /** Those that are known before the job has read a pillar. */
  secrets?: readonly string[] | undefined;
  files: FileSource;
  agent: Agent;
  log: LogSink;
  signal: AbortSignal;
  /** For a daemon's main thread, where no code of a tree may run. */
  builtInOnly?: boolean;
}

function registriesFor(
  { functions, states, dummyDevice }: Catalog,
  { agent, opts }: ContextOptions,
): Pick<Context, 'functions' | 'states'> {
  if (!agent.askDevice) return { functions, states };
  return {
    functions: forDevice(functions, opts, async () => (await dummyDevice()).dummyFunctions),
    states: forDevice(states, opts, async () => (await dummyDevice()).dummyStates),
  };
}

const SILENT = createLogger(() => {});

/** A run says three things of each state, and it would mask them all and send them to the main thread for nothing. */
function unheardLevels(opts: Dict): LogLevel[] {
  const shown = opts.get('log_level');
  const thresholds = [shown, opts.get('log_level_logfile') ?? shown];
  const lowest = Math.min(...thresholds.map((name) => [...LOG_LEVELS, 'quiet'].indexOf(str(name ?? ''))));
  // Warnings always pass, since `brine check` reports them.
  return LOG_LEVELS.slice(0, LOG_LEVELS.indexOf('warning')).filter((_, rank) => rank < lowest);
}

/** The context of one job. */
export function createContext(catalog: Catalog, options: ContextOptions): Context {
  const secrets = new Secrets(options.secrets, new SecretNames(options.opts));
  const noting = (pillar: CompiledPillar): CompiledPillar => {
    secrets.add(pillar.secrets);
    secrets.addNamed(pillar.data);
    return pillar;
  };
  const { record } = options.agent;
  const recorded = new Set<string>();
  let recordedSize = 0;
  /** A result that is made from the records must be masked like any other. */
  const recordWithSecrets: Agent['record'] = (entry) => {
    if (secrets.size !== recordedSize) {
      const known = secrets.list();
      recordedSize = secrets.size;
      record?.({ kind: 'secrets', secrets: known.filter((secret) => !recorded.has(secret)) });
      for (const secret of known) recorded.add(secret);
    }
    return record?.(entry);
  };
  let current: Promise<Dict> | undefined;
  const agent: Agent = {
    ...options.agent,
    record: record && recordWithSecrets,
    currentPillar: async () => noting(await options.agent.currentPillar()),
    freshPillar: async (request) => noting(await options.agent.freshPillar(request)),
    reportProgress: (step) => options.agent.reportProgress(secrets.mask(step)),
    fireEvent: (tag, data) => options.agent.fireEvent(tag, data, secrets.within([tag, data])),
    refreshPillar() {
      current = undefined;
      return options.agent.refreshPillar();
    },
  };
  const id = str(options.opts.get('id') ?? '');
  const unheard = unheardLevels(options.opts);
  const log = createLogger((level, message) => {
    if (!unheard.includes(level)) options.log(level, secrets.mask(message));
  });
  catalog.beforeJob({ opts: options.opts, log });
  const facts = new Map();
  const memos = new Map();
  const extensions = new JobExtensions(options.opts, options.builtInOnly ? undefined : { pythonSocket, ...options });
  const builtIn = registriesFor(catalog, options);
  const functions = withExtensions(builtIn.functions, 'modules', () => root);
  const states = withExtensions(builtIn.states, 'states', () => root);

  function build(settings: ContextOverrides): Context {
    const opts = settings.opts ?? options.opts;
    const context: Context = {
      // Spelled out, since a spread that is followed by more fields is many times slower, and each state makes one.
      id,
      log: settings.silent ? SILENT : log,
      facts,
      memos,
      secrets,
      agent,
      functions,
      states,
      extensions: settings.builtInOnly ? new JobExtensions(opts, undefined) : extensions,
      opts,
      options: optionsOf(opts),
      grains: settings.grains ?? options.grains,
      files: settings.files ?? options.files,
      saltenv: settings.saltenv ?? str(opts.get('saltenv') ?? 'base'),
      job: settings.job ?? { jid: options.jid, retcode: 0 },
      signal: settings.signal ?? options.signal,
      runas: settings.runas,
      umask: settings.umask,
      inTemplate: settings.inTemplate ?? false,
      async pillar() {
        if (settings.pillar) return settings.pillar;
        current ??= agent.currentPillar().then(({ data }) => deepCopy(data));
        return current;
      },
      async call(name, args = [], keywords = {}) {
        const definition = await context.functions.resolve(name, context);
        const named = isDict(keywords) ? keywords : dict(keywords);
        const bound = bindArguments(name, definition.params, args.map(toValue), named);
        if (bound.unknown.length > 0 && !definition.lenient) throw new ArgumentError(bound.unknown.join(' '));
        noteArguments(definition.params, bound.args, secrets);
        for (const warning of bound.unknown) context.log.warning(warning);
        const result = toValue((await definition.run(bound.args, context)) ?? null);
        if (definition.returnsSecret) secrets.add(result);
        return result;
      },
      exec: (argv, execOptions = {}) => exec(context, argv, execOptions, options, catalog.accounts),
      derive: (overrides) => build({ ...settings, job: context.job, ...overrides }),
    };
    return context;
  }
  const root = build({});
  return root;
}
