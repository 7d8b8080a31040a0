export const MASK = '**********';

/** A stretch of text. */
export interface Span {
  start: number;
  end: number;
}

/** In order, with those that touch joined. */
export function joinSpans(spans: readonly Span[]): Span[] {
  const joined: Span[] = [];
  for (const { start, end } of spans.toSorted((a, b) => a.start - b.start)) {
    const last = joined.at(-1);
    if (last && start <= last.end) last.end = Math.max(last.end, end);
    else joined.push({ start, end });
  }
  return joined;
}

/** Keeps the lines and their indentation, so that a place in the text can still be found. */
export function maskSpans(text: string, spans: readonly Span[]): string {
  let masked = '';
  let from = 0;
  for (const { start, end } of joinSpans(spans)) {
    masked += text.slice(from, start) + text.slice(start, end).replace(/\S[^\r\n]*/g, MASK);
    from = end;
  }
  return masked + text.slice(from);
}
