import { ArgumentError, ExecutionError, param } from '@brine/sdk';
import { compileRegex } from '@brine/value/regex';
import { switchableText } from '../../shared/sources/params.ts';
import { linesOf, type Rewrite, terminated } from './edit.ts';

export const markerParams = {
  marker_start: param.text('Text in the line that opens the block.').default('#-- start managed zone --'),
  marker_end: param.text('Text that closes the block.').default('#-- end managed zone --'),
  content: param.text('What goes between the two.').default(''),
  append_if_not_found: param.flag('Add the block at the end if there is none.').default(false),
  prepend_if_not_found: param.flag('Add the block at the start if there is none.').default(false),
};

export const insertionParams = {
  insert_before_match: switchableText(
    'If there is no block, add it before the first line that this regular expression finds.',
  ),
  insert_after_match: switchableText(
    'If there is no block, add it after the first line that this regular expression finds.',
  ),
};

interface Block {
  marker_start: string;
  marker_end: string;
  content: string;
  append_if_not_found: boolean;
  prepend_if_not_found: boolean;
  insert_before_match: string | undefined;
  insert_after_match: string | undefined;
  /** Left out, a newline is added where the content lacks one. */
  append_newline: boolean | undefined;
}

function addBlock(text: string, block: string, spec: Block): string {
  if (spec.prepend_if_not_found) return block + text;
  if (spec.append_if_not_found) return terminated(text) + block;
  const pattern = spec.insert_before_match || spec.insert_after_match;
  const lines = linesOf(text);
  const found = pattern ? lines.findIndex((line) => compileRegex(pattern).search(line)) : -1;
  if (found === -1) throw new ExecutionError('Cannot edit marked block. Markers were not found in file.');
  const at = spec.insert_before_match ? found : found + 1;
  return terminated(lines.slice(0, at).join('')) + block + lines.slice(at).join('');
}

export function replacingBlock(spec: Block): Rewrite {
  const { marker_start: start, marker_end: end } = spec;
  const placements = [
    spec.append_if_not_found,
    spec.prepend_if_not_found,
    spec.insert_before_match,
    spec.insert_after_match,
  ];
  if (placements.filter(Boolean).length > 1) {
    throw new ArgumentError(
      'Only one of append_if_not_found, prepend_if_not_found, insert_before_match, and insert_after_match is permitted',
    );
  }
  const content = spec.content.replaceAll('\r\n', '\n');
  const body = (spec.append_newline ?? !content.endsWith('\n')) ? `${content}\n` : content;
  return {
    apply(text) {
      const output: string[] = [];
      let inside = false;
      let found = false;
      for (const line of linesOf(text)) {
        if (!inside) {
          output.push(line);
          inside = line.includes(start);
        } else if (line.includes(end)) {
          output.push(body, terminated(line.slice(line.indexOf(end))));
          inside = false;
          found = true;
        } else if (line.includes(start) && !body.includes(start)) {
          // The first block has lost its end, and what follows it is not ours to drop.
          break;
        }
      }
      if (inside) throw new ExecutionError(`Unterminated marked block. '${start}' is not followed by '${end}'`);
      return found ? output.join('') : addBlock(text, `${start}\n${body}${terminated(end)}`, spec);
    },
  };
}
