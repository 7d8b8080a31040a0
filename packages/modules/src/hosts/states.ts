import {
  type Args,
  type Context,
  defineState,
  type Plan,
  param,
  pending,
  reversibleStates,
  type StateModule,
  settled,
} from '@brine/sdk';
import { Dict, dict } from '@brine/value';
import { addNames, commentAt, editHosts, namesAt, readHosts, removeNames, replaceNames, splitNames } from './table.ts';

const name = param.text('The name of the host.');
const ip = param.texts('Its address, or several.');
const presentParams = {
  name,
  ip,
  comment: param.text("A comment for the end of the address's line.").default(''),
  clean: param.flag('Take the name from every other address.').default(false),
};

const byAddress = (addresses: string[], item: string): Dict | undefined =>
  addresses.length > 0 ? new Dict(addresses.map((address) => [address, [item]])) : undefined;

async function planPresent(args: Args<typeof presentParams>, context: Context): Promise<Plan> {
  const entries = await readHosts(context);
  const names = splitNames([args.name]);
  const comment = args.comment.trim();
  const wanted = [...new Set(args.ip)];
  const added = wanted.filter((address) => !names.every((host) => namesAt(entries, address).includes(host)));
  const annotated = wanted.filter((address) => comment && commentAt(entries, address) !== comment);
  const holders = entries.filter(
    (entry) => !wanted.includes(entry.ip) && names.some((host) => entry.names.includes(host)),
  );
  const others = [...new Set(holders.map((entry) => entry.ip))];
  const removed = args.clean ? others : [];
  const warnings = (args.clean ? [] : others).map(
    (address) =>
      `Host ${args.name} present for IP address ${address}. Add that address to 'ip', or set 'clean' to True to take the name from it.`,
  );
  const edits = [
    ...[...new Set([...added, ...annotated])].map((address) => addNames({ ip: address, names, comment })),
    ...removed.map((address) => removeNames(address, names)),
  ];
  const host = (address: string): string => `${args.name} (${address})`;
  const already = wanted
    .filter((address) => !added.includes(address))
    .map((address) => `Host ${host(address)} already present`);
  if (edits.length === 0) return { ...settled(already.join('\n')), warnings };

  const changes = {
    added: byAddress(added, args.name),
    comment_added: byAddress(annotated, comment),
    removed: byAddress(removed, args.name),
  };
  const expected = [
    ...added.map((address) => `Host ${host(address)} would be added`),
    ...annotated.map((address) => `Comment for ${address} (${comment}) would be added`),
    ...removed.map((address) => `Host ${host(address)} would be removed`),
  ];
  const done = [
    ...added.map((address) => `Added host ${host(address)}`),
    ...annotated.map((address) => `Set comment for host ${address} (${comment})`),
    ...removed.map((address) => `Removed host ${host(address)}`),
  ];
  const plan = pending([...already, ...expected].join('\n'), changes, async () => {
    await editHosts(context, ...edits);
    return { comment: [...already, ...done].join('\n'), changes };
  });
  return { ...plan, warnings };
}

export const hostStates: StateModule = {
  doc: 'Keeps entries in `/etc/hosts`, or the file that the option `hosts.file` names.',
  functions: reversibleStates([{ kind: 'files' }], {
    present: defineState({
      doc: 'Makes sure that a name stands for some addresses.',
      params: presentParams,
      plan: planPresent,
    }),
    absent: defineState({
      doc: 'Makes sure that a name does not stand for some addresses.',
      params: { name, ip },
      async plan(args, context) {
        const entries = await readHosts(context);
        const names = splitNames([args.name]);
        const due = args.ip.filter((address) => namesAt(entries, address).some((host) => names.includes(host)));
        const describe = (sentence: (host: string) => string): string =>
          args.ip
            .map((address) =>
              due.includes(address)
                ? sentence(`${args.name} (${address})`)
                : `Host ${args.name} (${address}) already absent`,
            )
            .join('\n');
        const expected = describe((host) => `Host ${host} needs to be removed`);
        if (due.length === 0) return settled(expected);
        return pending(expected, {}, async () => {
          await editHosts(context, ...due.map((address) => removeNames(address, names)));
          return { comment: describe((host) => `Removed host ${host}`), changes: { host: args.name } };
        });
      },
    }),
    only: defineState({
      doc: 'Makes sure that an address has these names and no others.',
      params: {
        name: param.text('The address.'),
        hostnames: param.texts('Its names. With none, the address is removed.'),
      },
      async plan(args, context) {
        const names = splitNames(args.hostnames);
        const old = namesAt(await readHosts(context), args.name).join(' ');
        const wanted = names.join(' ');
        if (old === wanted) return settled(`IP address ${args.name} already set to "${wanted}"`);
        const edit = replaceNames({ ip: args.name, names, comment: '' });
        const change = `${args.name} from "${old}" to "${wanted}"`;
        return pending(`Would change ${change}`, {}, async () => {
          await editHosts(context, edit);
          return {
            comment: `successfully changed ${change}`,
            changes: new Dict([[args.name, dict({ old, new: wanted })]]),
          };
        });
      },
    }),
  }),
};
