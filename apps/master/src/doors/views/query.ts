import type { Members, Page } from '@brine/protocol/views';
import { Refusal } from '@brine/runtime';

const MAX_LIMIT = 500;
const MAX_MEMBERS = 200;

/** The parameters of a request for a view. One that is empty counts as left out. */
export class Query {
  readonly #given: Map<string, string>;

  constructor(given: Record<string, string>) {
    this.#given = new Map(Object.entries(given));
  }

  text(name: string): string | undefined {
    return this.#given.get(name) || undefined;
  }

  required(name: string): string {
    const text = this.text(name);
    if (text === undefined) throw new Refusal('bad-request', `This view needs '${name}'`);
    return text;
  }

  jid(name = 'jid'): string {
    if (/^\d{20}$/.test(this.required(name))) return this.required(name);
    throw new Refusal('bad-request', `'${name}' must be a job id, which has 20 digits`);
  }

  choice<const Choice extends string>(name: string, choices: readonly Choice[]): Choice | undefined {
    const choice = choices.find((one) => one === this.text(name));
    if (choice !== undefined || this.text(name) === undefined) return choice;
    throw new Refusal('bad-request', `'${name}' must be one of ${choices.join(', ')}`);
  }

  /** Whether a text holds `q`, in any case. */
  search(): (text: string) => boolean {
    const wanted = this.text('q')?.trim().toLowerCase();
    return (text) => !wanted || text.toLowerCase().includes(wanted);
  }

  limit(usual: number): number {
    return Math.max(1, Math.min(this.#count('limit') ?? usual, MAX_LIMIT));
  }

  /** An offset past the end, as after rows have gone, gives the last page. */
  page<Item, Row>(items: Item[], usualLimit: number, show: (item: Item) => Row): Page<Row> {
    const limit = this.limit(usualLimit);
    const wanted = this.#count('offset') ?? 0;
    const offset = wanted < items.length ? wanted : Math.max(0, Math.ceil(items.length / limit) - 1) * limit;
    return { rows: items.slice(offset, offset + limit).map(show), total: items.length, offset, limit };
  }

  #count(name: string): number | undefined {
    const text = this.text(name);
    if (text === undefined) return undefined;
    if (/^\d{1,9}$/.test(text)) return Number(text);
    throw new Refusal('bad-request', `'${name}' must be a whole number`);
  }
}

export const membersOf = (ids: string[]): Members => ({ count: ids.length, ids: ids.slice(0, MAX_MEMBERS) });
