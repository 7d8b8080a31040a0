import { type Context, defineState, failed, type Plan, param, pending, type StateModule, settled } from '@brine/sdk';
import { change, loadOf, renderConfig, requestFor, templateParams } from './change.ts';
import { deviceOf, withoutDevice } from './device.ts';

const commitId = { name: param.text("The commit's id.") };

async function isWaiting(context: Context, id: string, kind?: 'unconfirmed'): Promise<boolean> {
  return (await deviceOf(context)('waiting')).some(
    (commit) => commit.id === id && commit.kind === (kind ?? commit.kind),
  );
}

function conclude(context: Context, name: string, operation: 'confirm' | 'cancel', done: string): Plan {
  return pending(`The commit ${name} would be ${done}.`, { [done]: name }, async () => {
    await deviceOf(context)(operation, name);
    return { comment: `The commit ${name} is ${done}.`, changes: { [done]: name } };
  });
}

export const netconfigStates: StateModule = {
  doc: "Manage a network device's configuration.",
  unavailable: withoutDevice,
  onDevice: true,
  functions: {
    managed: defineState({
      doc: 'The device has the configuration that a template gives.',
      params: { name: param.text('Names the state.'), ...templateParams },
      async plan(args, context) {
        const text = await renderConfig(context, args);
        const load = loadOf(text, args);
        const { changes } = await change(context, { ...requestFor(load, args), action: 'test' });
        const loaded = args.debug ? { loaded_config: context.secrets.mask(text) } : {};
        if (!changes.diff) return settled('Already configured.');
        return pending(
          `Configuration discarded.\n\nConfiguration diff:\n\n${changes.diff}`,
          { ...changes, ...loaded },
          async () => {
            const outcome = await change(context, requestFor(load, args));
            return outcome.changes.diff ? { ...outcome, changes: { ...outcome.changes, ...loaded } } : outcome;
          },
        );
      },
    }),
    commit_confirmed: defineState({
      doc: 'Keep a commit that was made with revert_in or revert_at.',
      params: commitId,
      plan: async ({ name }, context) =>
        (await isWaiting(context, name, 'unconfirmed'))
          ? conclude(context, name, 'confirm', 'confirmed')
          : failed(`No commit ${name} is waiting to be confirmed. If it was, it has been confirmed or reverted.`),
    }),
    commit_cancelled: defineState({
      doc: 'Drop a scheduled commit, or revert an unconfirmed one now.',
      params: commitId,
      plan: async ({ name }, context) =>
        (await isWaiting(context, name))
          ? conclude(context, name, 'cancel', 'cancelled')
          : failed(`No commit ${name} is waiting. If it was, it has been cancelled or its time has passed.`),
    }),
  },
};
