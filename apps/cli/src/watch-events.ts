import { complain } from '@brine/command';
import { connectToMaster } from '@brine/command/master';
import type { MasterConfig } from '@brine/config';
import { terminalSafe } from '@brine/output';
import type { Call } from '@brine/protocol';
import type { Credentials } from '@brine/protocol/admin';
import { ClosedError } from '@brine/runtime';
import { ArgumentError, bindArguments, param } from '@brine/sdk';
import { dumpJson } from '@brine/value/json';

const PARAMS = {
  tagmatch: param.text('A glob for the tags to show.').default('*'),
  count: param.int('Exit after this many events.').default(-1),
  quiet: param.flag('Only wait.').default(false),
  sock_dir: param.unsupported('set it in the configuration'),
  pretty: param.flag('Print each event on several lines.').default(false),
  node: param.unsupported("only the master's bus can be watched", 'master'),
};

export const WATCH_EVENTS = {
  doc: "Prints the master's events as they come: a line for each, with its tag, a tab and its data as JSON.",
  params: PARAMS,
};

export async function watchEvents(config: MasterConfig, call: Call, credentials?: Credentials): Promise<number> {
  const { args, unknown } = bindArguments(call.fun, PARAMS, call.args, call.kwargs);
  if (unknown.length > 0) throw new ArgumentError(unknown.join(' '));
  let left = args.count;
  const client = await connectToMaster(
    config,
    {
      event({ tag, data }) {
        if (left === 0) return;
        const json = dumpJson(data, args.pretty ? { indent: 4, sortKeys: true } : {});
        if (!args.quiet) process.stdout.write(`${terminalSafe(`${tag}\t${json}`)}\n`);
        if (--left === 0) client.close();
      },
      skipped: ({ count }) => complain(`[${count} events were skipped, as they were not read in time]`),
    },
    credentials,
  );
  await client.master.ask('events.watch', { pattern: args.tagmatch });
  const silence = await client.closed;
  if (left !== 0) throw silence ?? new ClosedError('The master went away');
  return 0;
}
