import { labelOf } from './chunks.ts';
import { type Group, type Need, predictionOf, type Step } from './graph.ts';

const MAX_SHOWN_STEPS = 50;

/** A step whose needs are being placed. */
interface Visit {
  step: Step;
  /** The need at hand, and the member of its group that is next. */
  need: number;
  member: number;
  /** The depth of the innermost prediction on the path up to here, or -1. */
  predictionDepth: number;
  /** For the need at hand: the members that a prediction cannot wait for, each with what stands in for it. */
  standIns?: Map<Step, Step[]> | undefined;
}

function describeCycle(path: Visit[], start: number): string {
  const shown = path.slice(start, start + MAX_SHOWN_STEPS);
  const hidden = path.length - start - shown.length;
  const labels = shown.map(({ step }) => labelOf(step.chunk));
  if (hidden > 0) labels.push(`${hidden} more`);
  const places = shown.map(({ step: { chunk, needs }, need }) => {
    const { requisite } = needs[need] as Need;
    const reason = requisite === 'prerequired' ? "as the target of a 'prereq'" : `by '${requisite}'`;
    return `\n  ${labelOf(chunk)} waits ${reason}, in ${chunk.declaration.where(chunk.module, requisite)}`;
  });
  return `${[...labels, labels[0]].join(' -> ')}${places.join('')}`;
}

/** A walk in depth, on a stack of its own so that a chain may have any length. */
class Walk {
  readonly placed = new Set<Step>();
  readonly cycles: string[] = [];
  readonly #placedGroups = new Set<Group>();
  readonly #path: Visit[] = [];
  readonly #depths = new Map<Step, number>();
  /** Steps that were given up on, each with the step on the path that it waits for. */
  readonly #blockers = new Map<Step, Step>();

  place(root: Step): void {
    if (!this.placed.has(root)) this.#enter(root);
    for (let visit = this.#path.at(-1); visit; visit = this.#path.at(-1)) {
      const need = visit.step.needs[visit.need];
      const member = need && !this.#placedGroups.has(need.group) ? need.group[visit.member] : undefined;
      if (!need) this.placed.add(this.#leave());
      else if (!member) this.#finishNeed(visit, need);
      else {
        const [next] = visit.standIns?.get(member) ?? [member];
        if (!next || this.placed.has(next)) visit.member++;
        else this.#approach(next, visit);
      }
    }
  }

  #enter(step: Step): void {
    const depth = this.#path.length;
    const predictionDepth = step.predicts ? depth : (this.#path.at(-1)?.predictionDepth ?? -1);
    this.#depths.set(step, depth);
    this.#path.push({ step, need: 0, member: 0, predictionDepth });
  }

  #leave(): Step {
    const { step } = this.#path.pop() as Visit;
    this.#depths.delete(step);
    return step;
  }

  #finishNeed(visit: Visit, { requisite, group }: Need): void {
    const { step, standIns } = visit;
    if (standIns) {
      const kept = group.flatMap((member) => standIns.get(member) ?? member);
      // With nothing left to wait for, the requisite must not keep the prediction from being made.
      step.needs[visit.need] = { requisite: kept.length > 0 ? requisite : 'require', group: kept };
    } else this.#placedGroups.add(group);
    visit.need++;
    visit.member = 0;
    visit.standIns = undefined;
  }

  #approach(step: Step, visit: Visit): void {
    const { predictionDepth } = visit;
    const blocker = this.#depths.has(step) ? step : this.#blockers.get(step);
    const depth = blocker && this.#depths.get(blocker);
    if (blocker && depth !== undefined && depth <= predictionDepth) this.#predictInstead(predictionDepth, blocker);
    else if (blocker === step) this.#breakCycle(visit.step, depth ?? 0);
    else this.#enter(step);
  }

  /** As in Salt, the state that closes a cycle fails, and the others in it fail for needing that one. */
  #breakCycle(last: Step, start: number): void {
    const cycle = describeCycle(this.#path, start);
    this.cycles.push(cycle);
    last.fault = `Recursive requisite found: ${cycle}`;
    last.needs = [];
  }

  /**
   * A prediction needs a state that can only run after the prediction, as when one state has a `prereq` on two of which
   * one requires the other. It then goes by a prediction of that state. A state with a `prereq` is left out, since what
   * it will do is the very question.
   */
  #predictInstead(depth: number, blocker: Step): void {
    while (this.#path.length > depth + 1) this.#blockers.set(this.#leave(), blocker);
    const visit = this.#path[depth] as Visit;
    const member = visit.step.needs[visit.need]?.group[visit.member] as Step;
    visit.standIns ??= new Map();
    const isLeftOut =
      member.predicts || visit.standIns.has(member) || member.needs.some(({ requisite }) => requisite === 'prereq');
    visit.standIns.set(member, isLeftOut ? [] : [predictionOf(member)]);
  }
}

/** The roots in their order, each straight after what it needs and has not run yet. `report` hears of cycles. */
export function orderSteps(roots: readonly Step[], report?: (problems: string[]) => void): Step[] {
  const walk = new Walk();
  for (const root of roots) walk.place(root);
  report?.(walk.cycles.map((cycle) => `Recursive requisites were found: ${cycle}`));
  return [...walk.placed];
}
