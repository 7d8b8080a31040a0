// State runs that were asked for and tried, and wait for someone to approve them.
import { makeFoldersAbove, writeDurably } from '@brine/runtime';
import { type Context, defineFunction, ExecutionError, type ExecutionFunction, param } from '@brine/sdk';
import { Dict, dict, isDict, type Value } from '@brine/value';
import { pack, unpackValue } from '@brine/value/codec';
import { readBytes } from '../shared/fs/text.ts';
import { dataFolder } from '../shared/os/data-folder.ts';
import { withLock } from '../shared/os/lock.ts';
import { mods } from './params.ts';

const name = param.text('The name of the request.');
const kwargs = param.keywords('Arguments of `state.apply`.');
const pathOf = (context: Context): string => dataFolder(context, 'state-requests-1');

async function readRequests(context: Context): Promise<Dict> {
  const content = await readBytes(pathOf(context));
  return content ? (unpackValue(content) as Dict) : new Dict();
}

function editRequests<T>(context: Context, edit: (requests: Dict) => T): Promise<T> {
  return withLock(context, 'state-requests', async () => {
    const requests = await readRequests(context);
    const result = edit(requests);
    makeFoldersAbove(pathOf(context));
    await writeDurably(pathOf(context), pack(requests));
    return result;
  });
}

const runs = { outputter: 'highstate', compilesStates: true };

export const requestFunctions: Record<string, ExecutionFunction> = {
  request: defineFunction({
    ...runs,
    doc: 'Makes a dry run, and keeps the call for `state.run_request`.',
    params: { mods: mods.optional(), name: name.default('default'), kwargs },
    async run(args, context): Promise<Value> {
      const call = { mods: args.mods?.join(',') ?? null, kwargs: args.kwargs.set('test', true) };
      const test_run = await context.call('state.apply', [call.mods], call.kwargs.copy());
      await editRequests(context, (requests) => requests.set(args.name, dict({ test_run, ...call })));
      return test_run;
    },
  }),
  check_request: defineFunction({
    doc: 'The requests that wait, each with the result of its dry run.',
    returnsPrivate: true,
    params: { name: name.optional() },
    async run(args, context) {
      const requests = await readRequests(context);
      const found = args.name === undefined ? requests : requests.get(args.name);
      if (found === undefined) throw new ExecutionError(`There is no request '${args.name}'`);
      return found;
    },
  }),
  clear_request: defineFunction({
    doc: 'Drops a request, or all of them. False if there is none of that name.',
    params: { name: name.optional() },
    run: (args, context) =>
      editRequests(context, (requests) => {
        if (args.name !== undefined) return requests.delete(args.name);
        requests.clear();
        return true;
      }),
  }),
  run_request: defineFunction({
    ...runs,
    doc: 'Runs a request and drops it. It stays after a dry run, or if its states could not start.',
    params: { name: name.default('default'), kwargs },
    async run(args, context) {
      const request = (await readRequests(context)).get(args.name);
      if (!isDict(request)) return {};
      const given = new Dict(
        [...(request.get('kwargs') as Dict)].filter(([key]) => key !== 'test').concat([...args.kwargs]),
      );
      const results = await context.call('state.apply', [request.get('mods') ?? null], given.copy());
      const hasRun = isDict(results) && given.get('test') !== true;
      if (hasRun) await editRequests(context, (requests) => requests.delete(args.name));
      return results;
    },
  }),
};
