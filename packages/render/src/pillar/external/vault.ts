import { param } from '@brine/sdk';
import { Dict, dict, isDict } from '@brine/value';
import { expandTemplate } from '@brine/vault';
import { RenderError } from '../../errors.ts';
import { mergeByStrategy } from '../../merge.ts';
import { type ExternalSource, readSettings, safeId } from './source.ts';

const params = {
  path: param.text('The secret. It may hold `{minion}` and `{pillar[KEY]}`.').alias('conf'),
  nesting_key: param.text('The key to put it under.').optional(),
  merge_strategy: param.text('How the secrets of several paths are merged.').optional(),
  merge_lists: param.flag('Whether their lists are joined.').optional(),
};

/** Secrets from Vault, read with the minion's own rights. One that is missing, or not for this minion, adds nothing. */
export const vault: ExternalSource = async (context, settings) => {
  const args = readSettings('vault', params, settings);
  const template = /(?:^|\s)path=(\S+)/.exec(args.path)?.[1] ?? args.path;
  if (template.includes('{grains')) throw new RenderError('a path may hold {minion} and {pillar[KEY]}, but no grain');
  const strategy = args.merge_strategy ?? context.options.pillar_source_merging_strategy;
  const mergeLists = args.merge_lists ?? context.options.pillar_merge_lists;
  let data = new Dict();
  for (const path of expandTemplate(
    template,
    dict({ minion: safeId(context, /\//), pillar: await context.pillar() }),
  )) {
    const secret = await context.call('vault.read_secret', [path], { default: null });
    if (isDict(secret)) data = mergeByStrategy(data, secret, strategy, { mergeLists });
  }
  return args.nesting_key ? new Dict([[args.nesting_key, data]]) : data;
};
