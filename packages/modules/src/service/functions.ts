import { which } from '@brine/runtime';
import {
  bindArguments,
  type Context,
  defineFunction,
  type ExecutionFunction,
  type ExecutionModule,
  param,
} from '@brine/sdk';
import { Dict, type Value } from '@brine/value';
import { isGlob, matchesGlob } from '@brine/value/glob';
import type { Action, Service } from './manager.ts';
import { act, actionParams, managerFor, prepare, readService, serviceName, setEnabled } from './operations.ts';
import { isMasked, setMasked, showUnit, systemd } from './systemd.ts';
import { anyProcessMatches } from './sysv.ts';

const root = param.text("systemd: work on the unit files of the system in this folder, not the machine's.").optional();
const oneService = (name: string): string =>
  bindArguments('service', { name: serviceName }, [name], new Dict()).args.name;
const maskParams = {
  name: serviceName,
  runtime: param.flag('The mask that lasts only until the next boot.').default(false),
  root,
};

const action = (verb: Action, doc: string): ExecutionFunction =>
  defineFunction({
    doc,
    params: {
      name: param.text('The service or unit. With systemd, a glob means the loaded units that it matches.'),
      ...actionParams,
    },
    async run(args, context) {
      const isPattern = isGlob(args.name) && managerFor() === systemd;
      if (!isPattern) await prepare(context, oneService(args.name), args);
      await act(context, args.name, verb, args);
      return true;
    },
  });

const { no_block, ...unmasking } = actionParams;

const enabling = (enabled: boolean, doc: string, params = { ...actionParams, root }): ExecutionFunction =>
  defineFunction({
    doc,
    lenient: true,
    params: { name: serviceName, ...params },
    async run(args, context) {
      await prepare(context, args.name, args);
      await setEnabled(context, args.name, enabled, args.root);
      return true;
    },
  });

const masking = (masked: boolean, doc: string): ExecutionFunction =>
  defineFunction({
    doc,
    params: maskParams,
    async run(args, context) {
      await setMasked(context, args, masked);
      return true;
    },
  });

const question = (doc: string, answer: (service: Service | undefined) => boolean): ExecutionFunction =>
  defineFunction({
    doc,
    lenient: true,
    params: { name: serviceName, root },
    run: async ({ name, root }, context) => answer(await managerFor(name, root).read(context, name)),
  });

async function namesWith(context: Context, state?: string, root?: string): Promise<string[]> {
  const services = [...(await managerFor(undefined, root).list(context))];
  return services.flatMap(([name, its]) => ((state ?? its) === its ? name : [])).sort();
}

const listing = (doc: string, state?: 'enabled' | 'disabled' | 'static'): ExecutionFunction =>
  defineFunction({ doc, params: { root }, run: (args, context) => namesWith(context, state, args.root) });

const startsAtBoot = (service: Service | undefined): boolean => service !== undefined && service.boot !== 'disabled';

function readProperty(key: string, value: string): Value {
  if (['Before', 'After', 'Wants'].includes(key)) return value.match(/\S+/g) ?? [];
  if (!value.startsWith('{ ')) return value;
  const fields = value.slice(2, -2).split(' ; ');
  return new Dict(fields.map((field) => [field.split('=', 1)[0] ?? '', field.slice(field.indexOf('=') + 1)]));
}

export const serviceFunctions: ExecutionModule = {
  doc: 'Services, through systemd or, where that is not running, SysV scripts.',
  functions: {
    start: action('start', 'Starts a service.'),
    stop: action('stop', 'Stops a service.'),
    restart: action('restart', 'Restarts a service, or starts it.'),
    reload: action('reload', 'Makes a service read its configuration again.'),
    force_reload: action('force-reload', 'Reloads a service if it can be reloaded, and restarts it otherwise.'),
    enable: enabling(true, 'Makes a service start at boot.'),
    disable: enabling(false, 'Keeps a service from starting at boot.', { no_block, root, ...unmasking }),
    mask: masking(true, 'Masks a systemd unit.'),
    unmask: masking(false, 'Unmasks a systemd unit.'),
    available: question('Whether there is such a service.', (service) => service !== undefined),
    missing: question('Whether there is no such service.', (service) => service === undefined),
    enabled: question('Whether a service starts at boot. A static unit counts.', startsAtBoot),
    disabled: question('Whether a service does not start at boot.', (service) => !startsAtBoot(service)),
    get_all: listing('The names of all services.'),
    get_enabled: listing('The services that start at boot.', 'enabled'),
    get_disabled: listing('The services that could start at boot, and do not.', 'disabled'),
    get_static: listing('The systemd units that cannot be enabled or disabled.', 'static'),

    get_running: defineFunction({
      doc: 'The services that are running.',
      params: {},
      run: async (_, context) => (await managerFor().running(context)).sort(),
    }),

    status: defineFunction({
      doc: 'Whether a service is running. A glob gives a mapping.',
      params: {
        name: param.text('The service, or a glob.'),
        sig: param.text('Without systemd: a regular expression that finds its process.').optional(),
      },
      async run({ name, sig }, context) {
        if (sig && managerFor() !== systemd) return anyProcessMatches(sig);
        const isRunning = async (one: string): Promise<boolean> =>
          (await readService(context, one))?.activity === 'running';
        if (!isGlob(name)) return isRunning(oneService(name));
        const running = new Dict();
        const matching = (await namesWith(context)).filter((one) => matchesGlob(one, name));
        for (const one of matching) running.set(one, await isRunning(one));
        return running;
      },
    }),

    masked: defineFunction({
      doc: 'Whether a systemd unit is masked.',
      params: maskParams,
      run: (args) => isMasked(args),
    }),

    show: defineFunction({
      doc: 'The properties of a systemd unit.',
      params: { name: serviceName, root: param.unsupported('only a running systemd has properties') },
      run: async ({ name }, context) =>
        new Dict(Array.from(await showUnit(context, name), ([key, value]) => [key, readProperty(key, value)])),
    }),

    offline: defineFunction({
      doc: 'Whether systemd is installed but not running, so that its units can be enabled but not started.',
      params: {},
      run: () => managerFor() !== systemd && which('systemctl') !== undefined,
    }),

    systemctl_reload: defineFunction({
      doc: 'Makes systemd read its unit files again. Where it is not running, there is nothing to do.',
      params: {},
      async run(_, context) {
        await managerFor().rereadDefinitions(context);
        context.facts.clear();
        return true;
      },
    }),
  },
};
