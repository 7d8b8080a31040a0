import { ArgumentError, defineState, param, pending, type StateFunction, type StateModule } from '@brine/sdk';
import { Dict, equals, isDict, str, truthy, type Value } from '@brine/value';
import { functionStep, stateStep } from './minion-steps.ts';
import { onMaster, runnerParams, runOnMaster } from './on-master.ts';

function succeeded(record: Dict): boolean {
  const value = record.get('return') ?? null;
  return truthy(record.get('success')) && !(isDict(value) && value.has('Error'));
}

function masterStep(client: 'runner' | 'wheel', title: string): StateFunction {
  return defineState({
    doc: `Calls a ${client} function on the master.`,
    params: { ...runnerParams, kwargs: param.keywords('More keyword arguments.') },
    plan: (args, context) =>
      pending(`${title} function '${args.name}' would be executed.`, {}, async () => {
        const record = await runOnMaster(context, client, args);
        const result = succeeded(record);
        return {
          result,
          comment: `${title} function '${args.name}' ${result ? 'executed' : 'failed'}.`,
          changes: { return: record.get('return') ?? null },
          jid: str(record.get('jid') ?? null),
        };
      }),
  });
}

function readRunners(value: Value): [id: string, settings: Dict][] {
  if (typeof value === 'string') return [[value, new Dict()]];
  if (!isDict(value)) throw new ArgumentError('must be a mapping of runners');
  return Array.from(value, ([id, items]) => [
    str(id),
    new Dict([items].flat().flatMap((item) => (isDict(item) ? [...item] : []))),
  ]);
}

export const orchestrationStates: StateModule = {
  doc: 'The steps of an orchestration, which `salt-run state.orchestrate` runs on the master.',
  functions: {
    state: stateStep,
    function: functionStep,
    runner: masterStep('runner', 'Runner'),
    wheel: masterStep('wheel', 'Wheel'),

    parallel_runners: defineState({
      doc: 'Calls several runners at once.',
      params: {
        name: param.text('A name for the step.'),
        runners: param.custom('mapping', 'Each with its `name` and its `kwarg`.', readRunners),
      },
      plan: ({ runners }, context) =>
        pending(`The runners ${runners.map(([id]) => id).join(', ')} would be executed.`, {}, async () => {
          const records = await Promise.all(
            runners.map(async ([id, settings]) => {
              const kwargs = runnerParams.kwarg.shape.read(settings.get('kwarg') ?? new Dict());
              const name = str(settings.get('name') ?? id);
              return { id, record: await runOnMaster(context, 'runner', { name, arg: [], kwargs }) };
            }),
          );
          const failures = records.filter(({ record }) => !succeeded(record)).map(({ id }) => id);
          const blame = `Runner${failures.length > 1 ? 's' : ''} ${failures.join(', ')} failed.`;
          return {
            result: failures.length === 0,
            comment: failures.length > 0 ? blame : 'All runner functions executed successfully.',
            changes: { ret: new Dict(records.map(({ id, record }) => [id, record.get('return') ?? null])) },
          };
        }),
    }),

    wait_for_event: defineState({
      doc: 'Waits until an event has come for each of some ids.',
      params: {
        name: param.text("A glob for the events' tag."),
        id_list: param.list('The values to wait for.'),
        event_id: param.text('The key of the event that holds the value.').default('id'),
        timeout: param.number('The most seconds to wait.').default(300),
        node: param.unsupported("only the master's bus can be watched", 'master'),
      },
      plan: ({ name, id_list, event_id, timeout }, context) =>
        pending(`Orchestration would wait for event '${name}'`, {}, async () => {
          const start = performance.now();
          const request = { pattern: name, key: event_id, ids: id_list, seconds: timeout };
          const seen = await onMaster(context)('awaitEvents', request);
          const changes = seen.length > 0 ? { minions_seen: seen } : {};
          const missing = id_list.filter((id) => !seen.some((one) => equals(one, id)));
          if (missing.length === 0)
            return { comment: `All events seen in ${Math.round(performance.now() - start) / 1000} seconds.`, changes };
          return {
            result: false,
            comment: `Timeout value reached. No event came for: ${missing.map(str).join(', ')}`,
            changes,
          };
        }),
    }),
  },
};
