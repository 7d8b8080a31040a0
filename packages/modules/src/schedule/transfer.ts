import { randomUUID } from 'node:crypto';
import { type Context, ExecutionError, type ExecutionFunction, param } from '@brine/sdk';
import { Dict, isDict, str, traverse, type Value } from '@brine/value';
import { editingFunction } from '../shared/automation/define.ts';
import { entryIn, jobName, readSchedule, remove } from './edits.ts';

const WAIT_SECONDS = 60;
const params = {
  name: jobName,
  target: param.text("A glob for the minions. The master's `peer` must allow `schedule.add` on them."),
};

/** Gives the minions' ids. Throws unless every one of them has added the entry. */
async function addElsewhere(context: Context, target: string, entry: Dict): Promise<string> {
  const call = { fun: 'schedule.add', args: [], kwargs: entry };
  const request = { nonce: randomUUID(), target, targetType: 'glob', call, seconds: WAIT_SECONDS };
  const answers = (await context.agent.askMaster('peer.publish', request))?.value;
  if (answers === undefined) throw new ExecutionError('There is no master to publish through');
  if (!isDict(answers) || answers.size === 0) throw new ExecutionError(`No minion matches ${target}`);
  const why = (answer: Value): string => str(traverse(answer, ['ret', 'comment']) ?? answer);
  const failed = [...answers].filter(([, answer]) => traverse(answer, ['ret', 'result']) !== true);
  if (failed.length === 0) return Array.from(answers.keys(), str).join(', ');
  const reasons = failed.map(([id, answer]) => `${str(id)}: ${why(answer)}`);
  throw new ExecutionError(`${failed.length} of ${answers.size} minions did not add it. ${reasons.join(' ')}`);
}

const transferring = (doc: string, done: 'Copied' | 'Moved'): ExecutionFunction =>
  editingFunction(doc, params, async ({ name, target }, context) => {
    const current = await readSchedule(context);
    const entry = entryIn(current, name);
    if (!entry) throw new ExecutionError(`Job ${name} does not exist.`);
    const removal = done === 'Moved' ? remove(context, current, { name, persist: true }) : undefined;
    return {
      expected: `Job: ${name} would be ${done.toLowerCase()} from schedule.`,
      async apply() {
        const minions = await addElsewhere(context, target, new Dict(entry).set('name', name));
        await removal?.apply?.();
        return `${done} Job ${name} from schedule to ${minions}.`;
      },
    };
  });

export const transferFunctions = {
  copy: transferring('Adds an entry to the schedules of other minions.', 'Copied'),
  move: transferring('As `copy`, and deletes the entry here if all of them took it.', 'Moved'),
};
