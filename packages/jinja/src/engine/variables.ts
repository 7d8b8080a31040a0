import type { Value } from '@brine/value';

interface Variable {
  readonly name: string;
  /** `undefined` hides the context's variable of that name. */
  value: Value | undefined;
  readonly next: Variable | undefined;
}

/** Up to this many, a chain is quicker to make and to search than a Map. */
const MOST_UNINDEXED = 12;

/** The variables of one scope. Each pass of a loop and each call of a macro makes one, with very few. */
export class Variables {
  #latest: Variable | undefined;
  #count = 0;
  #index: Map<string, Variable> | undefined;

  find(name: string): Variable | undefined {
    if (this.#index) return this.#index.get(name);
    let variable = this.#latest;
    while (variable && variable.name !== name) variable = variable.next;
    return variable;
  }

  set(name: string, value: Value | undefined): void {
    const known = this.find(name);
    if (known) {
      known.value = value;
      return;
    }
    this.#latest = { name, value, next: this.#latest };
    this.#index?.set(name, this.#latest);
    if (++this.#count === MOST_UNINDEXED) this.#index = new Map(this.all().map((one) => [one.name, one]));
  }

  /** In the order in which they were first set. */
  all(): Variable[] {
    const all: Variable[] = [];
    for (let variable = this.#latest; variable; variable = variable.next) all.push(variable);
    return all.reverse();
  }
}
