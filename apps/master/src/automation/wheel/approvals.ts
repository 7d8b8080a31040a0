import { createHash } from 'node:crypto';
import { KeyRing } from '@brine/cache';
import { invitation } from '@brine/command/invitation';
import { KeyFolder } from '@brine/crypto';
import { Refusal } from '@brine/runtime';
import { ArgumentError, param } from '@brine/sdk';
import { type Dict, repr } from '@brine/value';
import type { GrainApproval } from '../../fleet/grain-approval.ts';
import type { Roster } from '../../fleet/roster.ts';
import { defineActingRunner, type Runners } from '../runners/define.ts';
import type { KeyParts } from './keys.ts';

const MAX_INVITE_SECONDS = 365 * 86_400;

export interface ApprovalParts extends KeyParts {
  roster: Pick<Roster, 'get'>;
  approval: Pick<GrainApproval, 'approve' | 'changes'>;
}

export const digestOfChanges = (changes: Dict): string => createHash('sha256').update(repr(changes)).digest('hex');

/** What `salt-key --invite` and `--approve-grains` do, for users with rules. */
export function approvalFunctions({ config, records, roster, approval }: ApprovalParts): Runners {
  return {
    'key.invite': defineActingRunner({
      doc: 'The line that joins one new minion, which is then accepted without a prompt.',
      returnsSecret: true,
      params: {
        seconds: param.int('How long it is valid.').default(3600),
        address: param.text("The master's address. Default: its interface or host name.").optional(),
      },
      async run({ seconds, address }) {
        if (seconds < 1 || seconds > MAX_INVITE_SECONDS)
          throw new ArgumentError('An invitation lasts from a second to a year');
        const { publicKey } = await new KeyFolder(config.settings.pki_dir).identity();
        const token = await new KeyRing(records).invite(seconds);
        return invitation(config.settings, publicKey, token, address).line;
      },
    }),
    'key.approve_grains': defineActingRunner({
      doc: 'Approves the grains that a minion has changed, if they are still the ones that were reviewed.',
      params: { id: param.text('The minion.'), digest: param.text('From the view `changed-grains`.') },
      async run({ id, digest }) {
        const changes = await approval.changes(id, roster.get(id)?.grains);
        if (changes.size === 0 || digestOfChanges(changes) !== digest)
          throw new Refusal('changed', `The grains of ${id} are not as they were reviewed. Review them again.`);
        await approval.approve(id, changes);
        return [...changes.keys()];
      },
    }),
  };
}
