import { defineFunction, type ExecutionModule, param } from '@brine/sdk';
import { Dict, str, truthy, type Value } from '@brine/value';

const tag = param.text("The event's tag. Those that the master fires itself are refused.");
const data = param.dict('Its data.').default(new Dict());
const preload = param.unsupported('the master alone says where an event came from');
const part = (what: string): ReturnType<typeof param.value> =>
  param.value(`Add ${what}: True for all, or a list of keys.`).default(false);

export const eventFunctions: ExecutionModule = {
  doc: "Events for the master's bus. Reactors get their true values, and listeners a masked view.",
  onDevice: true,
  functions: {
    send: defineFunction({
      doc: 'Sends an event to the master. False where there is none.',
      params: {
        tag,
        data,
        preload,
        with_env: part('the environment'),
        with_grains: part('the grains'),
        with_pillar: part('the pillar'),
        with_env_opts: param.flag('Add saltenv and pillarenv.').default(false),
        kwargs: param.keywords('More data.'),
      },
      inline: true,
      async run(args, context) {
        const payload = new Dict();
        const add = (name: string, wanted: Value, all: Dict): void => {
          payload.set(
            name,
            Array.isArray(wanted) ? new Dict([...all].filter(([key]) => wanted.map(str).includes(str(key)))) : all,
          );
        };
        if (truthy(args.with_env))
          add('environ', args.with_env, new Dict(Object.entries(process.env) as [string, string][]));
        if (truthy(args.with_grains)) add('grains', args.with_grains, context.grains);
        if (truthy(args.with_pillar)) add('pillar', args.with_pillar, await context.pillar());
        if (args.with_env_opts) payload.set('saltenv', context.saltenv).set('pillarenv', context.options.pillarenv);
        return context.agent.fireEvent(args.tag, new Dict([...payload, ...args.kwargs, ...args.data]));
      },
    }),
    fire_master: defineFunction({
      doc: 'As `send`, with the data first.',
      params: { data, tag, preload },
      inline: true,
      run: (args, context) => context.agent.fireEvent(args.tag, args.data),
    }),
  },
};
