import type { ReactNode } from 'react';
import { runner } from '../lib/api.ts';
import { go, href } from '../lib/route.ts';
import { Action, Input } from './controls.tsx';

async function create(fields: Record<string, string>): Promise<void> {
  const { id } = await runner<{ id: string }>('plan.create', { ...fields, tgt_type: 'compound' });
  go(href('plans', {}, id));
}

export const NewPlan = ({ tgt }: { tgt?: string }): ReactNode => (
  <Action label="Make a plan" title="Make a plan" verb="Plan" isMain run={create}>
    <p>
      The minions do a dry run, and what they would change is saved for review. Nothing changes until it is applied.
    </p>
    <Input name="tgt" label="Target" className="mono" defaultValue={tgt} placeholder="web*" required />
    <Input name="mods" label="SLS files" hint="Separated by commas. Leave it empty for the highstate." />
    <Input name="ref" label="Branch, tag or commit" hint="Leave it empty for the live tree." />
  </Action>
);
