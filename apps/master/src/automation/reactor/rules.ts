import { EventEmitter } from 'node:events';
import { type Rule, readRules } from '@brine/execution/reactor-rules';
import type { Dict } from '@brine/value';

/** The configured rules, with what operators have added and deleted since this master started. */
export class ReactorRules extends EventEmitter<{ changed: [] }> {
  readonly #option: string | Dict[];
  /** By pattern, the rules that stand in for the configured ones. */
  readonly #edits = new Map<string, Rule[]>();
  #configured: Rule[] = [];
  current: readonly Rule[] = [];

  constructor(option: string | Dict[]) {
    super();
    this.#option = option;
  }

  async reread(): Promise<void> {
    this.#configured = await readRules(this.#option);
    this.#update();
  }

  /** False if the pattern has a rule already. */
  add(rule: Rule): boolean {
    if (this.#has(rule.pattern)) return false;
    this.#edits.set(rule.pattern, [rule]);
    this.#update();
    return true;
  }

  /** False if the pattern has no rule. */
  delete(pattern: string): boolean {
    if (!this.#has(pattern)) return false;
    this.#edits.set(pattern, []);
    this.#update();
    return true;
  }

  #has(pattern: string): boolean {
    return this.current.some((rule) => rule.pattern === pattern);
  }

  #update(): void {
    const kept = this.#configured.filter(({ pattern }) => !this.#edits.has(pattern));
    this.current = [...kept, ...[...this.#edits.values()].flat()];
    this.emit('changed');
  }
}
