import { type Args, type FunctionCall, type Params, param } from '@brine/sdk';
import { Dict, dict, isDict, type PlainRecord } from '@brine/value';
import type { MasterWorkers } from '../runs/workers.ts';
import { defineRunner, type Runner, type Runners } from './define.ts';

const uri = param.text('An address of the form `sdb://PROFILE/KEY`.');
const place = {
  jid: param.text('An orchestration that this master is running.'),
  state_id: param.text('The ID of a state. Default: whichever comes next.').optional(),
};

/** The runners that are an execution function of the same name, called on the master. */
export function forwardedRunners({ workers }: { workers: Pick<MasterWorkers, 'run'> }): Runners {
  function forward<P extends Params>(fun: string, declared: Omit<Runner<P>, 'run'>): Runners {
    const callOf = ({ kwargs, ...named }: Args<Params>): FunctionCall => ({
      fun,
      args: [],
      kwargs: new Dict([...dict(named as PlainRecord), ...(isDict(kwargs) ? kwargs : [])]),
    });
    const runner = defineRunner<P>({
      ...declared,
      forwards: callOf,
      async run(args, { run, reply }) {
        const { value, retcode } = await workers.run(
          { kind: 'call', call: callOf(args), fenced: run.untrustedInput },
          run,
        );
        reply.retcode = Number(retcode !== 0);
        return value;
      },
    });
    return { [fun]: runner };
  }

  return {
    ...forward('sdb.get', {
      doc: "A value from one of the master's sdb profiles.",
      returnsPrivate: true,
      params: { uri },
    }),
    ...forward('sdb.set', {
      doc: 'Stores a value.',
      acts: true,
      returnsPrivate: true,
      params: { uri, value: param.value('The value.').secret() },
    }),
    ...forward('sdb.delete', { doc: 'Removes a value.', acts: true, params: { uri } }),
    ...forward('sdb.get_or_set_hash', {
      doc: 'Gives a value, after storing a random one if there is none.',
      acts: true,
      returnsSecret: true,
      params: {
        uri,
        length: param.int('The length of a new value.').optional(),
        chars: param.text('Its characters.').optional(),
      },
    }),
    ...forward('state.pause', {
      doc: 'Has an orchestration wait before a state, until `state.resume`.',
      acts: true,
      params: { ...place, duration: param.int('Go on after so many seconds.').optional() },
    }),
    ...forward('state.resume', { doc: 'Undoes `state.pause` and `state.soft_kill`.', acts: true, params: place }),
    ...forward('state.soft_kill', {
      doc: 'Has an orchestration end before a state. The state that is running is finished.',
      acts: true,
      params: place,
    }),
    ...forward('http.query', {
      doc: 'Makes an HTTP request from the master.',
      acts: true,
      params: {
        url: param.text('The URL.'),
        output: param.ignored('The result is always printed.'),
        kwargs: param.keywords('Arguments of the function `http.query`.'),
      },
    }),
  };
}
