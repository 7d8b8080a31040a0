import { hashBytes } from '@brine/runtime';
import { type LruCache, messageOf } from '@brine/value';
import { diffOf } from '../diff.ts';
import { type Committed, DeviceError, type Edit, PartialChangeError } from '../driver.ts';
import { isExit, isNegation, missingFrom, parseConfig, printConfig, removals, type Statement } from './config-tree.ts';
import type { Platform } from './platforms.ts';
import type { Terminal } from './terminal.ts';
import { judge } from './verdict.ts';

/** Not `%`, which NX-OS refuses. */
const DELIMITERS = '^#@~&*+=';

/** `^C` stands for a control character, in whose place any character that is not in the banner will do. */
function withDelimiter(banner: string): string {
  const pieces = banner.split('^C');
  const delimiter = [...DELIMITERS].find((candidate) => !pieces.some((piece) => piece.includes(candidate)));
  if (delimiter || pieces.length === 1) return pieces.join(delimiter);
  // The device would end the banner early, and run the rest as commands.
  throw new DeviceError(`A banner between ^C and ^C must leave out one of ${DELIMITERS}, to mark its end`);
}

/** Otherwise the end of a description, say, would run as a command. */
function refuseChained(statements: Statement[], platform: Platform): void {
  for (const { text, children } of statements) {
    if (platform.chained.test(text))
      throw new DeviceError(`The device would run '${text}' as several commands. Write one to a line.`);
    refuseChained(children, platform);
  }
}

/** Types statements in configuration mode, and notes each that the device takes. */
class StatementSender {
  readonly applied: string[] = [];
  readonly notices: string[] = [];
  /** The line that has been sent and not answered. */
  unanswered: string | undefined;
  readonly #terminal: Terminal;
  readonly #platform: Platform;
  readonly #topMode: string;
  readonly #before: Statement[];

  constructor(terminal: Terminal, platform: Platform, before: Statement[]) {
    this.#before = before;
    this.#terminal = terminal;
    this.#platform = platform;
    this.#topMode = terminal.mode;
  }

  async type(statements: Statement[], parents: string[] = []): Promise<void> {
    const terminal = this.#terminal;
    for (const [index, { text, children }] of statements.entries()) {
      if (isExit(text)) {
        if (terminal.mode !== this.#topMode) await terminal.run(text);
        continue;
      }
      const outer = terminal.mode;
      await this.#line(text, parents);
      const inner = terminal.mode;
      await this.type(children, [...parents, text]);
      // Some commands are valid both inside a section and outside, so the section must really be left.
      const leavesItself = isExit(statements[index + 1]?.text ?? '');
      if (children.length > 0 && inner !== outer && terminal.mode === inner && !leavesItself)
        await terminal.run('exit');
    }
  }

  async #line(text: string, parents: string[]): Promise<void> {
    const typed = text.startsWith('banner ') ? withDelimiter(text) : text;
    this.unanswered = text;
    const [first = '', ...rest] = typed.split('\n');
    const { output, complete } =
      rest.length > 0
        ? await this.#terminal.sendBanner(first, rest)
        : { output: await this.#terminal.send(first), complete: true };
    this.unanswered = undefined;
    if (!complete)
      throw new DeviceError(
        `The device refused '${first}': ${output.trim() || "it did not ask for the banner's text"}`,
      );
    const { outcome, notices } = judge(output.split('\n'), this.#platform);
    if (outcome !== 'taken' && isNegation(text) && this.#platform.harmless.test(output)) return;
    if (outcome === 'refused' || (outcome === 'doubtful' && !(await this.#isInEffect(text, parents))))
      throw new DeviceError(`The device refused '${text}': ${output.trim()}`);
    this.applied.push(`${' '.repeat(parents.length)}${text}`);
    const said = outcome === 'doubtful' ? [output.trim()] : notices;
    if (said.length > 0) this.notices.push(`The device took '${text}', and said: ${said.join('\n')}`);
  }

  /** Found out at once, since the lines that follow may do harm without this one. */
  async #isInEffect(text: string, parents: string[]): Promise<boolean> {
    const { from_configuration, show_running } = this.#platform;
    const shown = await this.#terminal.send(`${from_configuration} ${show_running}`.trim());
    if (judge(shown.trimStart().split('\n', 2), this.#platform).outcome !== 'taken') return false;
    const now = parseConfig(shown, this.#platform);
    const has = (config: Statement[], line: string): boolean => {
      const path = [...parents, line].reduceRight((children: Statement[], step) => [{ text: step, children }], []);
      return missingFrom(config, path).length === 0;
    };
    if (!isNegation(text)) return has(now, text);
    const removed = text.slice('no '.length);
    return has(now, text) || (has(this.#before, removed) && !has(now, removed));
  }
}

/** Changes on a device without a candidate: foreseen from the running configuration, then typed line by line. */
export class LineEdit implements Edit {
  readonly #terminal: Terminal;
  readonly #platform: Platform;
  readonly #settled: LruCache<string, true>;
  readonly #running: Statement[];
  #wanted: Statement[] = [];
  #replace = false;

  /** `settled` lasts for the session, and holds the changes that were typed and left a given configuration. */
  constructor(terminal: Terminal, platform: Platform, running: string, settled: LruCache<string, true>) {
    this.#terminal = terminal;
    this.#platform = platform;
    this.#running = parseConfig(running, platform);
    this.#settled = settled;
  }

  async load({ text, replace }: { text: string; replace: boolean }): Promise<void> {
    this.#wanted = [...(replace ? [] : this.#wanted), ...parseConfig(text, this.#platform)];
    this.#replace ||= replace;
  }

  async diff(): Promise<string> {
    if (this.#settled.has(this.#stamp(this.#running))) return '';
    const changes = this.#changes();
    if (changes.length > 0) refuseChained(this.#toType(), this.#platform);
    return printConfig(changes, '+');
  }

  async commit(): Promise<Committed> {
    const terminal = this.#terminal;
    const statements = this.#toType();
    await terminal.run(this.#platform.configure);
    const sender = new StatementSender(terminal, this.#platform, this.#running);
    const { applied, notices } = sender;
    const failure = await sender.type(statements).then(() => undefined, messageOf);
    const after = await this.#readBack().catch((error) => {
      const doubt = sender.unanswered ? ` Whether it took '${sender.unanswered}' is not known.` : '';
      throw new PartialChangeError(`${failure ?? messageOf(error)}.${doubt} It could not be read back.`, {
        applied,
        diff: '',
      });
    });
    const diff = await diffOf(printConfig(this.#running), printConfig(after));
    if (failure) throw new PartialChangeError(failure, { applied, diff });
    const unseen = [...this.#removals(after), ...missingFrom(after, this.#wanted, (text) => !isNegation(text))];
    if (unseen.length > 0) {
      const warning =
        'The device took these lines, but its running configuration does not show them. Unless they are written ' +
        `as the device prints them, they cannot be checked, and are sent on every run:\n${printConfig(unseen)}`;
      return { applied, diff, warnings: [...notices, warning] };
    }
    // The absence of a line does not show that its `no` form holds, since devices leave out their defaults.
    this.#settled.set(this.#stamp(after), true);
    return { applied, diff, ...(notices.length > 0 && { warnings: notices }) };
  }

  end(): Promise<void> {
    return this.#terminal.leaveConfiguration();
  }

  async #readBack(): Promise<Statement[]> {
    await this.#terminal.leaveConfiguration();
    return parseConfig(await this.#terminal.run(this.#platform.show_running), this.#platform);
  }

  #changes(): Statement[] {
    return [...this.#removals(this.#running), ...missingFrom(this.#running, this.#wanted)];
  }

  /** A merge is typed whole, since its lines may depend on their order, as when a list is removed and made anew. */
  #toType(): Statement[] {
    return this.#replace ? this.#changes() : this.#wanted;
  }

  #removals(running: Statement[]): Statement[] {
    return this.#replace ? removals(running, this.#wanted, this.#platform.permanent) : [];
  }

  #stamp(running: Statement[]): string {
    return hashBytes(Buffer.from([this.#replace, printConfig(this.#wanted), printConfig(running)].join('\0')));
  }
}
