import { StringDecoder } from 'node:string_decoder';
import { stripVTControlCharacters } from 'node:util';
import { DeviceError } from '../driver.ts';
import type { SshLink } from '../ssh.ts';
import type { Platform } from './platforms.ts';
import { judge } from './verdict.ts';

/** No prompt is longer, so the patterns never see more. */
const LONGEST_PROMPT = 256;
/** Makes the next character plain text. A bare question mark asks for help, and is dropped from the line. */
const QUOTE_NEXT = '\x16';
const INTERRUPT = '\x03';
/** A device that asks more often about one command does not understand the answers. */
const MOST_QUESTIONS = 10;

/** These ask nothing, and what they print may look like anything. */
const onlyShows = (command: string): boolean => /^\s*(do )?sh(ow?)? /i.test(command);

function declining(question: string): string {
  if (/\byes\b|\[no\]/i.test(question)) return 'no\n';
  return /\by\]?\/|\[confirm\]/i.test(question) ? 'n\n' : INTERRUPT;
}

/** A line as it stands on the screen, after the carriage returns and backspaces with which a pager wipes its prompt. */
function shown(raw: string): string {
  const line = stripVTControlCharacters(raw).replace(/\r+$/, '');
  const kept: string[] = [];
  for (const character of line.slice(line.lastIndexOf('\r') + 1)) {
    if (character === '\b') kept.pop();
    else if (character >= ' ' || character === '\t') kept.push(character);
  }
  return kept.join('');
}

/** Whether the device waits for something other than a command, given its finished lines and its unfinished one. */
type Question = (lines: string[], last: string) => boolean;

interface Reply {
  lines: string[];
  /** It ended in the question, and not in a prompt. */
  asks: boolean;
  /** The unfinished line. */
  last: string;
}

const asksPassword: Question = (_, last) => /password: ?$/i.test(last);

/** A device's command line. */
export class Terminal {
  /** The parts of the last prompt. */
  name = '';
  mode = '';
  privileged = false;
  readonly #link: SshLink;
  readonly #platform: Platform;

  constructor(link: SshLink, platform: Platform) {
    this.#link = link;
    this.#platform = platform;
  }

  /** Waits for the first prompt, raises the privilege and turns the pager off. */
  async begin(secret: string | undefined): Promise<void> {
    await this.#read(0);
    if (!this.privileged && this.#platform.enable) {
      this.#link.write(`${this.#platform.enable}\n`);
      // After a wrong secret some devices ask again, and give up only at the third.
      for (let tries = 0; (await this.#read(1, asksPassword)).asks && tries < 3; tries++) {
        this.#link.write(`${tries === 0 ? (secret ?? '') : ''}\n`);
      }
      if (!this.privileged) throw new DeviceError('The device refused privileged mode. Check proxy:secret');
    }
    // One that fails does no harm, as the pager is answered anyway.
    for (const command of this.#platform.setup) await this.send(command);
  }

  /**
   * Types a line, and gives what the device printed before its next prompt. A question for which the platform has no
   * answer is declined, with all that follow it, and is an error.
   */
  async send(command: string): Promise<string> {
    const { question, answers } = this.#platform;
    const answerTo = (text: string): string | undefined => answers.find(([pattern]) => pattern.test(text))?.[1];
    const asks: Question = (_, last) => !onlyShows(command) && (question.test(last) || answerTo(last) !== undefined);
    let reply = await this.#command(command, asks);
    const output = [reply.lines.slice(1)];
    let declined: string | undefined;
    while (reply.asks) {
      const asked = reply.last.trim();
      if (output.length > MOST_QUESTIONS) {
        this.#link.close(`the device keeps asking '${asked}'`);
        throw new DeviceError(`The device keeps asking '${asked}'`);
      }
      const answer = declined === undefined ? answerTo(reply.last) : undefined;
      if (answer === undefined) declined ??= asked;
      this.#link.write(answer === undefined ? declining(asked) : `${answer}\n`);
      reply = await this.#read(1, asks);
      // The first line is the rest of the question's, with the echo of the answer.
      output.push(reply.lines.slice(1));
    }
    if (declined === undefined) return output.flat().join('\n');
    throw new DeviceError(
      `After '${command}' the device asked '${declined}', which was declined. To answer it, add it to the platform's answers.`,
    );
  }

  /** The text is held back until the device asks for it, since at a prompt it would run as commands. */
  async sendBanner(heading: string, text: string[]): Promise<{ output: string; complete: boolean }> {
    const invitation = this.#platform.banner_invitation;
    const opening = await this.#command(heading, (lines) => lines.slice(1).some((line) => invitation.test(line)));
    if (!opening.asks) return { output: opening.lines.slice(1).join('\n'), complete: false };
    this.#link.write(`${text.join('\n')}\n`);
    const { lines } = await this.#read(text.length);
    // The echo of the text may look like an error.
    const answer = lines.slice(text.length).filter((line) => !text.includes(line));
    return { output: answer.join('\n'), complete: true };
  }

  /** Throws if the output begins with an error. Further down, such a line is more likely part of what is shown. */
  run(command: string): Promise<string> {
    return this.#run(command, false);
  }

  /** The same for an operator's command, to whom `% Network not in table` is the answer to a `show`. */
  runForOperator(command: string): Promise<string> {
    return this.#run(command, onlyShows(command));
  }

  async leaveConfiguration(): Promise<void> {
    if (this.mode) await this.run(this.#platform.end);
  }

  async #run(command: string, takesDoubt: boolean): Promise<string> {
    const output = await this.send(command);
    const { outcome } = judge(output.trimStart().split('\n', 2), this.#platform);
    if (outcome === 'taken' || (outcome === 'doubtful' && takesDoubt)) return output;
    throw new DeviceError(`The device refused '${command}': ${output.trim()}`);
  }

  async #command(command: string, question?: Question): Promise<Reply> {
    if (/\p{Cc}/u.test(command)) throw new DeviceError('A command must not hold a control character');
    this.#link.drain();
    this.#link.write(`${command.replaceAll('?', `${QUOTE_NEXT}?`)}\n`);
    return this.#read(1, question);
  }

  /** A prompt counts only behind the echo of what was typed. */
  #read(echoed: number, question?: Question): Promise<Reply> {
    const { more, prompt } = this.#platform;
    const decoder = new StringDecoder();
    const lines: string[] = [];
    let open = '';
    let pagedAt = -1;
    const last = (): string => shown(open.slice(-LONGEST_PROMPT));
    const reader = (arrived: Buffer): Reply | undefined => {
      const pieces = decoder.write(arrived).split('\n');
      pieces[0] = open + pieces[0];
      open = pieces.pop() ?? '';
      for (const piece of pieces) lines.push(shown(piece));
      if (lines.length < echoed) return undefined;
      if (pagedAt !== lines.length && more.test(last())) {
        pagedAt = lines.length;
        this.#link.write(' ');
      }
      if (question?.(lines, last())) return { lines, asks: true, last: last() };
      const match = prompt.exec(last());
      if (!match) return undefined;
      this.name = match[1] ?? '';
      this.mode = match[2] ?? '';
      this.privileged = match[3] !== '>';
      return { lines, asks: false, last: last() };
    };
    // The echo stays out of the message, since it may hold a secret.
    return this.#link.read(reader, () =>
      lines.length >= echoed && last() ? `no prompt after '${last()}'` : 'no prompt',
    );
  }
}
