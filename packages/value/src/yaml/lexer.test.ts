import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { Lexer } from 'yaml';
import recorded from '../fixtures/yaml-read.json' with { type: 'json' };
import { repr } from '../repr.ts';
import { SaltLexer } from './lexer.ts';
import { parseYamlWithPositions } from './parse.ts';
import { tokenize } from './tokens.ts';

afterEach(() => vi.restoreAllMocks());

const OVERRIDES = Object.getOwnPropertyNames(SaltLexer.prototype).filter((name) => name !== 'constructor');

// The compiler cannot see private members, so these two tests are what fails when a new release changes them.
test.each(OVERRIDES)("the package's lexer has %s, and calls ours", (name) => {
  expect(Lexer.prototype[name]).toBeTypeOf('function');
  const ours = vi.spyOn(SaltLexer.prototype, name);
  tokenize('a: &x [b, "c"]\nd: |\n  e\n');
  expect(ours).toHaveBeenCalled();
});

test("the package's lexer has the other private members that ours uses", () => {
  const lexer = new Lexer();
  expect(lexer).toMatchObject({ pos: 0, indentNext: 0, flowLevel: 0, blockScalarKeep: false });
  expect([typeof lexer.charAt, typeof lexer.pushCount]).toEqual(['function', 'function']);
});

/** The value and where each node of it begins, or the error. */
function outcome(text: string) {
  try {
    const nodes = tokenize(text).map(({ kind, offset, column, startsKey }) => [kind, offset, column, startsKey]);
    return { value: repr(parseYamlWithPositions(text).value), nodes };
  } catch (error) {
    return String(error);
  }
}

function expectSameWithoutShortCut(text: string) {
  const usual = outcome(text);
  const off = vi.spyOn(SaltLexer.prototype, 'parseLineStart').mockImplementation(Lexer.prototype.parseLineStart);
  const byLexer = outcome(text);
  off.mockRestore();
  expect(usual).toEqual(byLexer);
}

test('the short cut for ordinary lines reads the recorded documents as the lexer alone does', () => {
  for (const [text] of recorded) expectSameWithoutShortCut(text);
});

test('the short cut reads any mix of lines as the lexer alone does', () => {
  const line = fc.tuple(
    fc.constantFrom('', '', ' ', '  ', '    '),
    fc.constantFrom('', '', '- ', '-  ', '- - '),
    fc.constantFrom('', 'a: ', 'b: ', 'c.d:', '/e:  ', '"f": '),
    fc.constantFrom('', 'x', 'x y', 'x ', 'x:y', 'x: y', 'x # c', '# c', "'q'", "'q''s'", '"q"', '|', '[x,', 'y]'),
    fc.constantFrom('\n', '\n', '\n\n', '\r\n'),
  );
  const text = fc.array(line, { maxLength: 4 }).map((lines) => lines.flat().join(''));
  fc.assert(fc.property(text, expectSameWithoutShortCut), { seed: 1, numRuns: 3000 });
});
