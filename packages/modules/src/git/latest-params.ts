import { type Args, param } from '@brine/sdk';
import { account, flag, gitName, https, identity, output_encoding, remote, target, url } from './params.ts';

export const latestParams = {
  name: url,
  target,
  rev: gitName("The remote branch, tag or commit. `HEAD` is the remote's default branch.").default('HEAD'),
  branch: gitName('The local branch to have it in. Default: whichever is checked out.').optional().unlessEmpty(),
  ...account,
  update_head: flag('Move the checkout. Without it, only fetch.', true),
  force_checkout: flag('Discard uncommitted changes when changing to another branch.'),
  force_clone: flag('Remove the contents of a target that is not a repository.'),
  force_fetch: flag('Accept rewritten remote branches, and moved or deleted tags.'),
  force_reset: param
    .custom(
      'boolean | remote-changes',
      'Discard local commits and changes. `remote-changes`: only when the checkout has to move.',
      (value): boolean | 'remote-changes' => (value === 'remote-changes' ? value : param.flag('').shape.read(value)),
    )
    .default(false),
  submodules: flag('Update the submodules too.'),
  bare: flag('Make a bare clone.'),
  mirror: flag('Make a bare clone that has every ref of the remote.'),
  remote,
  fetch_tags: flag('Fetch every tag.', true),
  sync_tags: flag('With `force_fetch` or `force_reset`, delete the tags that the remote lacks.', true),
  depth: param.int('Clone only this many commits.').optional(),
  identity,
  ...https,
  refspec_branch: param.text('The branches to fetch.').default('*'),
  refspec_tag: param.text('The tags to fetch.').default('*'),
  output_encoding,
};

export type LatestArgs = Args<typeof latestParams>;
