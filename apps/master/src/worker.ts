import { type MasterTask, type MasterTaskMain, runMasterTask } from '@brine/execution/tasks/master';
import { type PillarTask, runPillarTask } from '@brine/execution/tasks/pillar';
import { catalog } from '@brine/modules';
import { SecretNames } from '@brine/runtime';
import { serveTasks } from '@brine/runtime/workers';
import type { Context, Reaction, ReactionFile } from '@brine/sdk';
import { asTransmitted } from '@brine/value';
import { packPart } from '@brine/value/codec';
import type { PackedRender } from './content/pillar/packed.ts';
import { secretsOfPillar } from './fleet/pillar-secrets.ts';

const renderReactions = async (context: Context, file: ReactionFile): Promise<Reaction[]> =>
  (await import('@brine/modules/reactions')).renderReactions(context, file);

async function packedPillar(task: PillarTask, main: MasterTaskMain): Promise<PackedRender> {
  (await import('@brine/render')).expectOneOffYaml();
  const rendered = await runPillarTask(catalog, task, main);
  const allSecrets = secretsOfPillar(rendered.data, rendered.secrets, new SecretNames(task.opts));
  return { ...rendered, data: packPart(asTransmitted(rendered.data)), allSecrets };
}

serveTasks((task: PillarTask | MasterTask, main: MasterTaskMain) =>
  task.kind === 'master' ? runMasterTask(catalog, renderReactions, task, main) : packedPillar(task, main),
);
