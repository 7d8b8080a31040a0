import { type AskDevice, type Context, ExecutionError } from '@brine/sdk';

const NO_DEVICE = 'It manages a network device, and this is not a proxy minion.';

export const withoutDevice = (context: Context): string | undefined =>
  context.agent.askDevice ? undefined : NO_DEVICE;

export function deviceOf({ agent }: Context): AskDevice {
  if (!agent.askDevice) throw new ExecutionError(NO_DEVICE);
  return agent.askDevice;
}
