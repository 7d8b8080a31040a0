import { defineFunction, type ExecutionFunction, type ExecutionModule, param, traitsOf, withTraits } from '@brine/sdk';
import { disabledStates } from '@brine/state';
import { applyFunctions } from './apply.ts';
import { lockFunctions } from './locks.ts';
import { orchestrate } from './orchestrate.ts';
import { pauseFunctions } from './pauses.ts';
import { planFunctions } from './plan.ts';
import { requestFunctions } from './requests.ts';
import { showFunctions } from './show.ts';
import { undo } from './undo.ts';

function switchFunction(doc: string, verb: 'disabled' | 'enabled'): ExecutionFunction {
  return defineFunction({
    doc,
    params: { states: param.commaList('SLS names, `highstate`, or globs of state functions such as `pkg.*`.') },
    async run({ states }, context) {
      const before = disabledStates(context);
      const isAlready = (name: string): boolean => before.includes(name) === (verb === 'disabled');
      const after =
        verb === 'disabled' ? [...new Set([...before, ...states])] : before.filter((n) => !states.includes(n));
      if (!states.every(isAlready)) await context.call('grains.setval', ['state_runs_disabled', after]);
      const lines = states.map((name) => `Info: ${name} state ${isAlready(name) ? 'already ' : ''}${verb}.`);
      return { res: true, msg: lines.join('\n') };
    },
  });
}

export const stateFunctions: ExecutionModule = {
  doc: 'Run states, or show what they compile to.',
  onDevice: true,
  functions: {
    ...withTraits({ compilesStates: true }, { ...applyFunctions, ...planFunctions, ...showFunctions }),
    undo,
    ...lockFunctions,
    ...pauseFunctions,
    ...requestFunctions,
    orchestrate,
    running: defineFunction({
      doc: 'A sentence for each other job that is running a `state` function.',
      params: { concurrent: param.flag('Report none.').default(false) },
      async run({ concurrent }, { agent }) {
        const jobs = concurrent ? [] : await agent.runningJobs();
        return jobs
          .filter(({ fun }) => fun.split(',').some((one) => traitsOf(one).compilesStates))
          .map(({ fun, pid, jid }) => `The function "${fun}" is running as PID ${pid} with jid ${jid}`);
      },
    }),
    disable: switchFunction('Keep states from running on this minion until they are enabled again.', 'disabled'),
    enable: switchFunction('Undo `state.disable`.', 'enabled'),
    list_disabled: defineFunction({
      doc: 'What `state.disable` has disabled.',
      params: {},
      run: (_, context) => disabledStates(context),
    }),
    clear_cache: defineFunction({
      doc: 'The compiled highstates that were removed: none, as Brine keeps none.',
      params: {},
      run: () => [],
    }),
  },
};
