import { param } from '@brine/sdk';
import { Dict, isDict } from '@brine/value';
import { targetMatches } from '../../top.ts';
import { type ExternalSource, readSettings } from './source.ts';

const PARAMS = { pillar_name: param.text('The key to list them under.').default('nodegroups').unlessEmpty() };

export const nodegroups: ExternalSource = async (context, settings) => {
  const { pillar_name } = readSettings('nodegroups', PARAMS, settings);
  const groups = context.options.nodegroups;
  const joined = [];
  for (const name of isDict(groups) ? groups.keys() : []) {
    if (await targetMatches(context, name, 'nodegroup')) joined.push(name);
  }
  return new Dict([[pillar_name, joined]]);
};
