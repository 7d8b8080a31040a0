import {
  ArgumentError,
  type Context,
  defineFunction,
  type ExecutionFunction,
  type ExecutionModule,
  param,
} from '@brine/sdk';
import { compileTarget, TARGET_TYPES, TargetError, type TargetType } from '@brine/targeting';
import { type Dict, deepCopy, isDict, mergeInto, type Value } from '@brine/value';

interface Question {
  tgt_type: TargetType;
  minion_id?: string | undefined;
  delimiter?: string;
  /** What is matched in place of the grains. */
  grains?: Dict;
}

/** Templates branch on the answer, and in Salt a malformed target is a logged error and False. */
async function matches(context: Context, expression: Value, question: Question): Promise<boolean> {
  const options = { nodegroups: context.options.nodegroups, delimiter: question.delimiter };
  try {
    const target = compileTarget(expression, question.tgt_type, options);
    const pillar = target.needs.pillar ? await context.pillar() : undefined;
    return target.matches({ id: question.minion_id || context.id, grains: question.grains ?? context.grains, pillar });
  } catch (error) {
    if (!(error instanceof TargetError)) throw error;
    context.log.error(error.message);
    return false;
  }
}

const tgt = param.value('The target.');
const minion_id = param.text("An id to try in place of this minion's. Grains and pillar stay its own.").optional();
const tgt_type = param.choice(TARGET_TYPES, 'The type of the targets.').default('compound');
const merging = {
  merge: param.dict('Merged over the value that a target chose.').optional(),
  merge_lists: param.flag('Join lists in that merge.').default(false),
};

function byId(type: TargetType, doc: string): ExecutionFunction {
  return defineFunction({
    doc,
    pure: true,
    params: { tgt, minion_id },
    run: (args, context) => matches(context, args.tgt, { ...args, tgt_type: type }),
  });
}

function byData(type: TargetType, doc: string): ExecutionFunction {
  return defineFunction({
    doc,
    pure: true,
    params: { tgt, delimiter: param.text('What separates the keys and the value.').default(':') },
    run: (args, context) => matches(context, args.tgt, { ...args, tgt_type: type }),
  });
}

function merged(chosen: Value, { merge, merge_lists }: { merge: Dict | undefined; merge_lists: boolean }): Value {
  if (!merge?.size) return chosen;
  if (chosen === null) return merge;
  if (!isDict(chosen)) throw new ArgumentError("'merge' needs the chosen value to be a mapping");
  return mergeInto(deepCopy(chosen), deepCopy(merge), { mergeLists: merge_lists });
}

export const matchFunctions: ExecutionModule = {
  doc: 'Whether this minion matches a target. A malformed target is logged, and matches nothing.',
  onDevice: true,
  functions: {
    glob: byId('glob', 'Whether the id matches a glob.'),
    list: byId('list', 'Whether the id is in a list, or in comma-separated text.'),
    pcre: byId('pcre', 'Whether the id starts with a match of a regular expression.'),
    compound: byId('compound', 'Whether the minion matches a compound expression.'),
    grain: byData('grain', 'Whether a grain matches `key:glob`.'),
    grain_pcre: byData('grain_pcre', 'Whether a grain matches `key:regex`.'),
    pillar: byData('pillar', 'Whether the pillar matches `key:glob`.'),
    pillar_pcre: byData('pillar_pcre', 'Whether the pillar matches `key:regex`.'),
    data: defineFunction({
      doc: 'Whether a value of the `data` module matches `key:glob`.',
      params: { tgt },
      async run(args, context) {
        const { loadData } = await import('../data/store.ts');
        return matches(context, args.tgt, { tgt_type: 'grain', grains: await loadData(context) });
      },
    }),
    ipcidr: defineFunction({
      doc: 'Whether the minion has an address, or one in a network.',
      pure: true,
      params: { tgt },
      run: (args, context) => matches(context, args.tgt, { tgt_type: 'ipcidr' }),
    }),
    filter_by: defineFunction({
      doc: 'The value of the first key of a mapping that, as a target, matches.',
      pure: true,
      params: {
        lookup: param.dict('Targets, each with its value.'),
        tgt_type,
        minion_id,
        ...merging,
        default: param.value('The key whose value is used when no target matches.').default('default'),
      },
      async run(args, context) {
        for (const [expression, value] of args.lookup) {
          if (await matches(context, expression, args)) return merged(value, args);
        }
        return args.lookup.get(args.default) ?? null;
      },
    }),
    search_by: defineFunction({
      doc: 'The keys of a mapping whose lists hold a matching target, once for each, or None.',
      pure: true,
      params: { lookup: param.dict('Names, each with a list of targets.'), tgt_type, minion_id },
      async run(args, context) {
        const found: Value[] = [];
        for (const [name, expressions] of args.lookup) {
          for (const expression of [expressions].flat()) if (await matches(context, expression, args)) found.push(name);
        }
        return found.length > 0 ? found : null;
      },
    }),
    ifelse: defineFunction({
      doc: 'The value after the first condition that holds, or else the last argument.',
      pure: true,
      params: {
        args: param.rest('Pairs of a condition (a target or a boolean) and a value, then the fallback.'),
        tgt_type,
        minion_id,
        ...merging,
      },
      async run({ args, ...options }, context) {
        if (args.length % 2 === 0) throw new ArgumentError('match.ifelse needs an odd number of arguments');
        for (let at = 0; at + 1 < args.length; at += 2) {
          const [condition = null, value = null] = args.slice(at, at + 2);
          const holds = typeof condition === 'boolean' ? condition : await matches(context, condition, options);
          if (holds) return merged(value, options);
        }
        return args.at(-1) ?? null;
      },
    }),
  },
};
