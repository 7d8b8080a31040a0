import { chain, mapPieces, type Pieces } from '@brine/value';
import type { OutputOptions } from './options.ts';

const CODES = {
  red: '31',
  green: '32',
  blue: '34',
  magenta: '35',
  cyan: '36',
  gray: '37',
  darkGray: '1;30',
  lightRed: '1;31',
  lightGreen: '1;32',
  lightYellow: '1;33',
  lightBlue: '1;34',
  lightMagenta: '1;35',
  white: '1;37',
  reset: '0',
};

export type Color = keyof typeof CODES;

/** Shows each control character but newline and tab as an escape, so that the text cannot drive a terminal. */
export function terminalSafe(text: string): string {
  return text.replace(
    /[^\t\n -~\xa0-\uffff]/g,
    (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, '0')}`,
  );
}

/** Colours text. All data passes through `safe` on its way, so the only escape sequences left are our own. */
export class Style {
  readonly #options: OutputOptions;

  constructor(options: OutputOptions) {
    this.#options = options;
  }

  code(color: Color): string {
    return this.#options.color ? `\x1b[0;${CODES[color]}m` : '';
  }

  safe(text: string): string {
    return this.#options.terminal ? terminalSafe(text) : text;
  }

  paint(color: Color, text: string): string {
    return this.code(color) + this.safe(text) + this.code('reset');
  }

  safePieces(text: Pieces): Pieces {
    return this.#options.terminal ? mapPieces(text, terminalSafe) : text;
  }

  paintPieces(color: Color, text: Pieces): Pieces {
    return chain([this.code(color)], this.safePieces(text), [this.code('reset')]);
  }

  /** For the places where Salt applies `strip_colors`. */
  stripped(text: string): string {
    const { terminal, stripColors = true } = this.#options;
    return stripColors && !terminal ? text.replaceAll('\x1b', '?') : text;
  }

  paintStripped(color: Color, text: string): string {
    return this.paint(color, this.stripped(text));
  }
}
