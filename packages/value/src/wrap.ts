import { ValueError } from './value.ts';

/** After the hyphen of a compound word, and on both sides of a dash of two or more hyphens. */
const HYPHEN_BREAK =
  /(?<=[\p{L}_]-?[\p{L}_]-)(?=[\p{L}_]-?[\p{L}_])|(?<=[\p{L}\p{N}_!"'&.,?])(?=--+[\p{L}\p{N}_])|(?=[\p{L}\p{N}_])(?<=[\p{L}\p{N}_!"'&.,?]--+)/u;

/** Python's `str.isspace`, which also takes the four separators of ASCII. */
const isSpace = (character: string): boolean =>
  /\p{White_Space}/u.test(character) || (character >= '\x1c' && character <= '\x1f');
const isBlank = (chunk: string): boolean => [...chunk].every(isSpace);

/** The part of a word that is too long that goes into `room` columns. */
function headOf(word: string, room: number, onHyphens: boolean): string {
  const head = [...word].slice(0, room);
  const hyphen = onHyphens ? head.lastIndexOf('-') : -1;
  const breaksAtHyphen = head.slice(0, Math.max(0, hyphen)).some((character) => character !== '-');
  return head.slice(0, breaksAtHyphen ? hyphen + 1 : room).join('');
}

/** Wraps one line as Python's textwrap does. */
export function wrapText(text: string, width: number, { breakLongWords = true, breakOnHyphens = true } = {}): string[] {
  if (width < 1) throw new ValueError('the width must be at least 1');
  const words = text.match(/[\t-\r ]+|[^\t-\r ]+/g) ?? [];
  const pending = (breakOnHyphens ? words.flatMap((word) => word.split(HYPHEN_BREAK)) : words).reverse();
  const lines: string[] = [];
  // A prefix settles whether a word fits, so that a very long one is not measured again for each line.
  const start = (word: string): string => word.slice(0, 2 * width + 2);
  const upcoming = (): number => [...start(pending.at(-1) ?? '')].length;
  while (pending.length > 0) {
    if (lines.length > 0 && isBlank(pending.at(-1) ?? '')) pending.pop();
    const line: string[] = [];
    let room = width;
    while (pending.length > 0 && upcoming() <= room) {
      const chunk = pending.pop() as string;
      line.push(chunk);
      room -= [...chunk].length;
    }
    if (upcoming() > width && (breakLongWords || line.length === 0)) {
      const word = pending.pop() as string;
      const head = breakLongWords ? headOf(start(word), room, breakOnHyphens) : word;
      line.push(head);
      if (head.length < word.length) pending.push(word.slice(head.length));
    }
    if (isBlank(line.at(-1) ?? '')) line.pop();
    if (line.length > 0) lines.push(line.join(''));
  }
  return lines;
}
