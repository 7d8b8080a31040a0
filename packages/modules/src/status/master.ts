import { lookup } from 'node:dns/promises';
import { type Context, defineFunction, param } from '@brine/sdk';
import { isDict } from '@brine/value';
import { unlessRefused } from '../network/probes.ts';
import { establishedSockets } from '../network/sockets.ts';

const master = param.text("The master's name or address.");
const portOf = ({ options }: Context): number => options.master_port;

export const masterFunctions = {
  master: defineFunction({
    doc: "Whether this machine has a connection to a master's `master_port`. None if no master of that name is found.",
    params: { master: master.optional(), connected: param.ignored('The link is watched by its heartbeat.') },
    async run(args, context) {
      const found = args.master && (await unlessRefused(context, lookup(args.master, { all: true })));
      if (!found) return null;
      return (await establishedSockets()).some(
        ({ remote: { address, port } }) =>
          port === portOf(context) && found.some((one) => one.address === String(address.ipv4Mapped ?? address)),
      );
    },
  }),
  ping_master: defineFunction({
    doc: "Whether a master's `master_port` takes a connection. Its key is not checked.",
    params: { master },
    async run(args, context) {
      if (!args.master) return false;
      const answer = await context.call('network.connect', [args.master, portOf(context)]);
      return isDict(answer) && answer.get('result') === true;
    },
  }),
};
