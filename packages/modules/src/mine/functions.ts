import { type Context, defineFunction, type ExecutionModule, type MineChange, type MineEntry, param } from '@brine/sdk';
import { mineQueryParams, queryOf, shapeAnswer } from '@brine/sdk/mine-query';
import { asTransmitted, Dict, isDict, messageOf, truthy } from '@brine/value';
import { byName, type Declaration, declare, readDeclaration } from './declarations.ts';

const local = (): Promise<typeof import('./local.ts')> => import('./local.ts');

async function change(context: Context, wanted: MineChange): Promise<true> {
  return (await context.agent.askMaster('mine.change', wanted)) ?? (await local()).changeLocalMine(context, wanted);
}

async function make(context: Context, { name, aliasOf, args, kwargs, allow }: Declaration): Promise<MineEntry> {
  const apart = context.derive({ job: { jid: context.job.jid, retcode: 0 } });
  return { name, value: asTransmitted(await apart.call(aliasOf ?? name, args, kwargs)), allow };
}

const configured = async (context: Context): Promise<Dict> =>
  byName(await context.call('config.merge', ['mine_functions', new Dict()]));

/** Fills in what `mine_functions` says of an alias, and above all who may read it. What was given wins. */
async function resolveAlias(context: Context, given: Declaration): Promise<Declaration> {
  const { name, args, kwargs, allow } = given;
  if (given.aliasOf || (await context.functions.has(name, context))) return given;
  const alias = readDeclaration(name, (await configured(context)).get(name) ?? null);
  return {
    ...alias,
    args: args.length > 0 ? args : alias.args,
    kwargs: new Dict([...alias.kwargs, ...kwargs]),
    allow: allow ?? alias.allow,
  };
}

export const mineFunctions: ExecutionModule = {
  doc: 'Results that minions publish for each other.',
  onDevice: true,
  functions: {
    get: defineFunction({
      doc: 'What the minions that match have published under a name. Fails if that cannot be found out.',
      params: { ...mineQueryParams, exclude_minion: param.flag('Leave this minion out.').default(false) },
      async run(args, context) {
        const query = queryOf(args);
        const found =
          (await context.agent.askMaster('mine.get', query)) ?? (await (await local()).readLocalMine(context, query));
        for (const [name, byMinion] of args.exclude_minion ? [...found] : []) {
          if (isDict(byMinion) && byMinion.delete(context.id) && byMinion.size === 0) found.delete(name);
        }
        return shapeAnswer(found, args);
      },
    }),
    send: defineFunction({
      doc: 'Runs a function and publishes its result.',
      params: {
        name: param.text(
          'The function, an alias from `mine_functions` or, with `mine_function`, the name to publish under.',
        ),
        args: param.rest("The function's arguments."),
        kwargs: param.keywords('Its keywords, and `mine_function`, `allow_tgt` and `allow_tgt_type`.'),
      },
      async run({ name, args, kwargs }, context) {
        // The master learns the pillar that others target by when it renders it, and `salt-call` renders only on need.
        await context.pillar().catch((error) => context.log.warning(messageOf(error)));
        const declaration = await resolveAlias(context, declare(name, args, kwargs));
        return change(context, { put: [await make(context, declaration)], remove: [] });
      },
    }),
    update: defineFunction({
      doc: 'Runs `mine_functions` and publishes their results. One that fails is logged, and keeps its last result.',
      params: {
        clear: param.flag('Remove every other entry.').default(false),
        mine_functions: param.value('Functions to run in place of the configured ones.').default(null),
      },
      async run({ clear, mine_functions }, context) {
        const functions = truthy(mine_functions) ? byName(mine_functions) : await configured(context);
        if (functions.size === 0 && !clear) return null;
        const put: MineEntry[] = [];
        for (const [name, written] of functions) {
          const declaration = readDeclaration(name, written);
          try {
            put.push(await make(context, declaration));
          } catch (error) {
            context.signal.throwIfAborted();
            context.log.error(`The mine's '${declaration.name}' was not updated: ${messageOf(error)}`);
          }
        }
        return change(context, { put, remove: clear ? 'all' : [] });
      },
    }),
    delete: defineFunction({
      doc: "Removes one of this minion's entries.",
      params: { fun: param.text('Its name.') },
      run: ({ fun }, context) => change(context, { put: [], remove: [fun] }),
    }),
    flush: defineFunction({
      doc: "Removes all of this minion's entries.",
      params: {},
      run: (_, context) => change(context, { put: [], remove: 'all' }),
    }),
    valid: defineFunction({
      doc: 'Those of `mine_functions` that this minion has, or None if none is configured.',
      params: {},
      async run(_, context) {
        const functions = await configured(context);
        const valid = new Dict();
        for (const [key, written] of functions) {
          const { name, aliasOf, args, kwargs } = readDeclaration(key, written);
          if (!(await context.functions.has(aliasOf ?? name, context))) continue;
          const keywords = Array.from(kwargs, (entry) => new Dict([entry]));
          valid.set(key, aliasOf ? new Dict([[aliasOf, [...args, ...keywords]]]) : written);
        }
        return functions.size > 0 ? valid : null;
      },
    }),
  },
};
