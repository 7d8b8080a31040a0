import { ArgumentError, defineFunction, param } from '@brine/sdk';
import { wrapText } from '@brine/value/wrap';

// The words are Salt's, or every file with a banner would change on the first run.
const TITLE = 'THIS FILE IS MANAGED BY SALT - DO NOT EDIT';
const TEXT =
  'The contents of this file are managed by Salt. Any changes to this file may be overwritten automatically and without warning.';

const spaces = (count: number): string => ' '.repeat(Math.max(0, count));

/** Python's `center`, which puts an odd space on the left when the width is odd. */
function centered(line: string, width: number): string {
  const spare = width - [...line].length;
  const left = Math.floor(spare / 2) + (spare & width & 1);
  return spaces(left) + line + spaces(spare - left);
}

export const banner = defineFunction({
  doc: 'Makes a comment box that warns against editing a managed file.',
  harmless: true,
  params: {
    width: param.int('The width of the box.').default(72),
    commentchar: param.text('What starts and ends each line.').default('#'),
    borderchar: param.text('What the top and bottom are drawn with.').default('#'),
    blockstart: param.text('A line before the box, such as `/*`.').optional(),
    blockend: param.text('A line after the box.').optional(),
    title: param.text('The centred heading.').default(TITLE),
    text: param.text('The paragraph under it.').default(TEXT),
    newline: param.flag('End with a line end.').default(false),
  },
  run({ width, commentchar: mark, borderchar, blockstart, blockend, title, text, newline }) {
    const left = mark.trimEnd();
    const right = mark.trim();
    const inner = width - left.length - right.length - 2;
    if (inner <= 0) throw new ArgumentError('The width leaves no room for the text of the banner');
    const border = mark + ([...borderchar][0] ?? '').repeat(inner + 2) + right;
    const gap = mark + spaces(width - 2 * mark.length) + mark;
    const framed = (line: string): string => `${left} ${line}${spaces(inner - [...line].length)} ${right}`;
    const heading = wrapText(title, inner).map((line) => framed(centered(line, inner)));
    const lines = [blockstart, border, gap, ...heading, gap, ...wrapText(text, inner).map(framed), border, blockend];
    return lines.filter((line) => line !== undefined).join('\n') + (newline ? '\n' : '');
  },
});
