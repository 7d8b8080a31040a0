import { unifiedDiff } from '@brine/modules';
import { MASK, maskDiff, type Secrets } from '@brine/runtime';
import { Dict, equals, isDict, repr, str, truthy, type Value } from '@brine/value';
import type { DryRun } from './dry-runs.ts';

export interface Difference {
  kind: 'id' | 'compile' | 'pillar' | 'state' | 'order' | 'argument' | 'content' | 'prediction';
  /** The state, file or key. */
  subject: string;
  /** Lines, with every secret masked. */
  detail: string[];
}

const MAX_DETAIL_LINES = 60;
const HIDDEN = 'The content is not shown.';

const dictOf = (value: Value | undefined): Dict => (isDict(value) ? value : new Dict());
const keysOf = (first: Dict, second: Dict): Value[] => [...new Dict([...first, ...second]).keys()];
const tagOf = (chunk: Dict): string =>
  ['state', '__id__', 'name', 'fun'].map((key) => str(chunk.get(key) ?? '')).join('_|-');

function nameOf(tag: Value): string {
  const [module, id, name, fun] = str(tag).split('_|-');
  return `${id} (${module}.${fun}${name === id ? '' : ` ${name}`})`;
}

/** The messages of a run that did not get as far as its states. */
function failureOf({ chunks, results }: DryRun): string[] | undefined {
  const failure = isDict(results) ? [chunks].flat().filter((chunk) => !isDict(chunk)) : [results].flat();
  return failure.length > 0 ? failure.map(str) : undefined;
}

/** The paths at which two values differ, with what each has there. */
function* unequal(
  salt: Value | undefined,
  brine: Value | undefined,
  path: Value[] = [],
): Generator<{ path: Value[]; salt: Value | undefined; brine: Value | undefined }> {
  if (isDict(salt) && isDict(brine)) {
    for (const key of keysOf(salt, brine)) yield* unequal(salt.get(key), brine.get(key), [...path, key]);
  } else if (salt === undefined || brine === undefined || !equals(salt, brine)) yield { path, salt, brine };
}

/** Numbers that only set the order, and each engine's own notes, are no arguments. */
const argumentsOf = (chunk: Value | undefined): Dict =>
  new Dict([...dictOf(chunk)].filter(([key]) => key !== 'order' && !str(key).startsWith('__')));

const changedLines = (diff: string): string[] => diff.split('\n').filter((line) => /^[-+](?![-+]{2}( |$))/.test(line));

/** Finds where two dry runs differ. Nothing that it gives holds a secret. */
export class Comparison {
  readonly #salt: DryRun;
  readonly #brine: DryRun;
  readonly #secrets: Secrets;
  readonly #chunks: [salt: Dict, brine: Dict];
  readonly #found: Difference[] = [];

  constructor(salt: DryRun, brine: DryRun, secrets: Secrets) {
    this.#salt = salt;
    this.#brine = brine;
    this.#secrets = secrets;
    const byTag = ({ chunks }: DryRun): Dict =>
      new Dict([chunks].flat().flatMap((chunk) => (isDict(chunk) ? [[tagOf(chunk), chunk]] : [])));
    this.#chunks = [byTag(salt), byTag(brine)];
    for (const { pillar, chunks } of [salt, brine]) {
      secrets.addNamed(pillar);
      secrets.addNamed(chunks);
    }
    // What Salt alone has made of a key may be something that it alone has decrypted.
    for (const one of unequal(salt.pillar, brine.pillar)) secrets.add([one.salt ?? null, one.brine ?? null]);
  }

  get states(): number {
    return this.#chunks[0].size;
  }

  /** Set if neither compiles the states, so that there is nothing to compare. */
  get commonFailure(): string[] | undefined {
    const [salt, brine] = [this.#salt, this.#brine].map(failureOf);
    return salt && brine && this.#failureLines(salt, brine);
  }

  async differences(): Promise<Difference[]> {
    const salt = this.#salt;
    const brine = this.#brine;
    if (salt.id !== brine.id) this.#add('id', 'The minion', [`Salt:  ${salt.id}`, `Brine: ${brine.id}`]);
    const [saltFailure, brineFailure] = [salt, brine].map(failureOf);
    if (saltFailure || brineFailure) {
      const lines = this.#failureLines(saltFailure, brineFailure);
      this.#add('compile', `Only ${saltFailure ? 'Brine' : 'Salt'} compiles the states`, lines);
      return this.#found;
    }
    for (const { path, salt: inSalt, brine: inBrine } of unequal(salt.pillar, brine.pillar)) {
      const only = inSalt === undefined ? 'Brine' : inBrine === undefined ? 'Salt' : undefined;
      this.#add('pillar', path.map(str).join(':'), [only ? `Only ${only} has it.` : 'The values differ.']);
    }
    await this.#compareOrder();
    for (const tag of keysOf(...this.#chunks)) this.#compareState(tag);
    for (const [path, content] of salt.contents) await this.#compareContent(str(path), content);
    return this.#found;
  }

  #failureLines(salt: string[] | undefined, brine: string[] | undefined): string[] {
    // After its first line a message quotes the rendered text, which may hold a secret that never reached a pillar.
    const linesOf = (side: string, messages: string[] = []): string[] =>
      messages.map((message) => this.#secrets.mask(`${side} ${message.replace(/\n.*/s, '')}`));
    return [...linesOf('Salt: ', salt), ...linesOf('Brine:', brine)];
  }

  async #compareOrder(): Promise<void> {
    const [salt, brine] = [dictOf(this.#salt.results), dictOf(this.#brine.results)];
    const placeOf = (result: Value): number => Number(dictOf(result).get('__run_num__'));
    const orderIn = (results: Dict): string =>
      [...results]
        .filter(([tag]) => salt.has(tag) && brine.has(tag))
        .sort(([, a], [, b]) => placeOf(a) - placeOf(b))
        .map(([tag]) => `${this.#secrets.mask(nameOf(tag)).replaceAll('\n', ' ')}\n`)
        .join('');
    if (orderIn(salt) === orderIn(brine)) return;
    const diff = await unifiedDiff(orderIn(salt), orderIn(brine), { labels: ['Salt', 'Brine'] });
    this.#add('order', 'The states run in another order', diff.trimEnd().split('\n'));
  }

  #compareState(tag: Value): void {
    const [salt, brine] = this.#chunks.map((chunks) => chunks.get(tag));
    if (!salt || !brine) {
      this.#add('state', nameOf(tag), [`Only ${salt ? 'Salt' : 'Brine'} has it.`]);
      return;
    }
    const hidden = hidesContent(dictOf(salt));
    const argumentLines = this.#describe([...unequal(argumentsOf(salt), argumentsOf(brine))], hidden);
    if (argumentLines.length > 0) this.#add('argument', nameOf(tag), argumentLines);
    const predictionLines = this.#comparePrediction(tag, dictOf(salt), hidden);
    if (predictionLines.length > 0) this.#add('prediction', nameOf(tag), predictionLines);
  }

  #comparePrediction(tag: Value, chunk: Dict, hidden: boolean): string[] {
    const salt = dictOf(dictOf(this.#salt.results).get(tag));
    const brine = dictOf(dictOf(this.#brine.results).get(tag));
    if (salt.get('result') !== brine.get('result')) {
      return [`Salt:  ${this.#outcomeOf(salt)}`, `Brine: ${this.#outcomeOf(brine)}`];
    }
    // Where Salt says only that something would change, to say what is no difference.
    if (salt.get('result') === null && !truthy(salt.get('changes') ?? null)) return [];
    const isCompared = (path: Value[]): boolean =>
      [chunk.get('name') ?? null, ...path].some((name) => this.#salt.contents.has(name));
    const found = [...unequal(dictOf(salt.get('changes')), dictOf(brine.get('changes')))].filter((one) => {
      if (one.path.at(-1) !== 'diff' || typeof one.salt !== 'string' || typeof one.brine !== 'string') return true;
      // Brine has masked its diff already, and the two lay out the same changes differently.
      if (isCompared(one.path) || one.brine.includes(MASK)) return false;
      return !equals(changedLines(one.salt).sort(), changedLines(one.brine).sort());
    });
    return this.#describe(found, hidden);
  }

  #outcomeOf(state: Dict): string {
    if (!state.has('result')) return 'does not get to it';
    const result = state.get('result');
    const outcome = result === null ? 'would change it' : result ? 'finds it right' : 'fails';
    // Later lines may be a diff, or a traceback that ends in the cause.
    const lines = [state.get('comment') ?? ''].flat().map(str).join('\n').trim().split('\n');
    return `${outcome}: ${this.#secrets.mask(lines.at(lines[0]?.includes('Traceback') ? -1 : 0) ?? '')}`;
  }

  #describe(found: { path: Value[]; salt: Value | undefined; brine: Value | undefined }[], hidden: boolean): string[] {
    return found.flatMap(({ path, salt, brine }) => {
      const title = this.#secrets.mask(path.map(str).join(':'));
      if (hidden && /^(contents|context|defaults|dataset|diff)\b/.test(title)) return `${title}: ${HIDDEN}`;
      return [`${title}:`, `  Salt:  ${this.#shown(path, salt)}`, `  Brine: ${this.#shown(path, brine)}`];
    });
  }

  #shown(path: Value[], value: Value | undefined): string {
    if (value === undefined) return '(not there)';
    if (path.at(-1) === 'diff' && typeof value === 'string') {
      const masked = maskDiff(value, this.#secrets);
      return repr(changedLines(masked).join('\n') || masked);
    }
    // Its keys may be what makes it a secret.
    let masked = this.#secrets.maskValue(path.reduceRight((inner, key) => new Dict([[key, inner]]), value));
    for (const _ of path) masked = isDict(masked) ? ([...masked.values()][0] ?? null) : masked;
    return repr(masked);
  }

  async #compareContent(path: string, salt: Value): Promise<void> {
    const brine = this.#brine.contents.get(path);
    // If Brine has none, its prediction says why.
    if (brine === undefined || equals(salt, brine)) return;
    const hidden = [...this.#chunks[0].values()].map(dictOf).some((chunk) => {
      const name = str(chunk.get('name') ?? '').replace(/\/$/, '');
      return hidesContent(chunk) && `${path}/`.startsWith(`${name}/`);
    });
    if (hidden || typeof salt !== 'string' || typeof brine !== 'string') return this.#add('content', path, [HIDDEN]);
    const diff = await unifiedDiff(salt, brine, { labels: ['Salt', 'Brine'] }, (text) => maskDiff(text, this.#secrets));
    this.#add('content', path, diff.trimEnd().split('\n'));
  }

  #add(kind: Difference['kind'], subject: string, lines: string[]): void {
    const more = lines.length - MAX_DETAIL_LINES;
    const detail = more > 0 ? [...lines.slice(0, MAX_DETAIL_LINES), `(${more} more lines)`] : lines;
    this.#found.push({ kind, subject: this.#secrets.mask(subject), detail });
  }
}

function hidesContent(chunk: Dict): boolean {
  const isOff = (name: string): boolean => chunk.has(name) && !truthy(chunk.get(name) ?? null);
  return (
    isOff('show_changes') || isOff('show_diff') || ['contents_pillar', 'dataset_pillar'].some((key) => chunk.has(key))
  );
}
