import type { Value } from '@brine/value';
import type { Comparison } from '../python/comparison.ts';
import type { BinaryOperator } from '../python/object.ts';
import type { Application, Arguments, Compared, Expression } from './ast.ts';
import type { Cursor } from './cursor.ts';
import { decodeNumber, decodeString } from './literals.ts';
import type { Names } from './names.ts';

export const CONSTANTS = new Map<string, Value>(
  Object.entries({ true: true, True: true, false: false, False: false, none: null, None: null }),
);
export const NO_ARGUMENTS: Arguments = { values: [], names: [], spread: false, spreadKeywords: false };

const NOT = 3;
const COMPARE = 4;
const CONCAT = 6;
const PRECEDENCE = new Map<string, number>([
  ...['==', '!=', '<', '<=', '>', '>=', 'in', 'not'].map((operator): [string, number] => [operator, COMPARE]),
  ...Object.entries({ or: 1, and: 2, '+': 5, '-': 5, '~': CONCAT, '*': 7, '/': 7, '//': 7, '%': 7, '**': 8 }),
]);

export class ExpressionParser {
  readonly #cursor: Cursor;
  readonly #names: Names;
  readonly #newline: string;

  constructor(cursor: Cursor, names: Names, newline: string) {
    this.#cursor = cursor;
    this.#names = names;
    this.#newline = newline;
  }

  expression(): Expression {
    const cursor = this.#cursor;
    const { needs } = this.#names;
    const needed = needs.length;
    let result = this.#binary(0);
    while (cursor.is('if')) {
      const { at } = cursor.next();
      const test = this.#binary(0);
      cursor.descend();
      const otherwise = cursor.skip('else') ? this.expression() : undefined;
      cursor.ascend();
      result = { kind: 'conditional', at, test, chosen: result, otherwise };
      needs.length = needed;
    }
    return result;
  }

  /** An expression, or several that make a tuple without brackets. `if` and `for` tags allow no inline `if`. */
  tuple(allowsConditional = true): Expression {
    const cursor = this.#cursor;
    const first = allowsConditional ? this.expression() : this.#binary(0);
    if (!cursor.is(',')) return first;
    const items = [first];
    while (cursor.skip(',') && !cursor.isKind('close') && !cursor.is(')')) {
      items.push(allowsConditional ? this.expression() : this.#binary(0));
    }
    return { kind: 'tuple', at: first.at, items };
  }

  /** The name and arguments of a filter, after its bar. */
  filter(): Application {
    const { at } = this.#cursor.token;
    const name = this.#dottedName();
    return this.#application('filter', at, name, this.#cursor.is('(') ? this.#arguments() : NO_ARGUMENTS);
  }

  #precedence(): number {
    const { kind, text } = this.#cursor.token;
    if (kind !== 'operator' && kind !== 'name') return 0;
    return text === 'not' && this.#cursor.peek().text !== 'in' ? 0 : (PRECEDENCE.get(text) ?? 0);
  }

  /** Reads the operators that bind more tightly than `floor`. */
  #binary(floor: number): Expression {
    const cursor = this.#cursor;
    let left = floor < NOT && cursor.is('not') ? this.#not() : this.#filtered(this.#unary());
    for (let level = this.#precedence(); level > floor; level = this.#precedence()) {
      if (level === COMPARE) left = { kind: 'compare', at: left.at, first: left, comparison: this.#comparison() };
      else if (level === CONCAT) {
        const items = [left];
        while (cursor.skip('~')) items.push(this.#binary(CONCAT));
        left = { kind: 'concat', at: left.at, items };
      } else {
        const { at, text } = cursor.next();
        const right = this.#binary(level);
        if (text === 'and' || text === 'or') left = { kind: text, at, left, right };
        else left = { kind: 'binary', at, operator: text as BinaryOperator, left, right };
      }
    }
    return left;
  }

  #not(): Expression {
    const { at } = this.#cursor.next();
    this.#cursor.descend();
    const operand = this.#binary(NOT - 1);
    this.#cursor.ascend();
    return { kind: 'not', at, operand };
  }

  #comparison(): Compared {
    const { at, text } = this.#cursor.next();
    if (text === 'not') this.#cursor.next();
    const operand = this.#binary(COMPARE);
    this.#cursor.descend();
    const next = this.#precedence() === COMPARE ? this.#comparison() : undefined;
    this.#cursor.ascend();
    return { at, operator: text === 'not' ? 'not in' : (text as Comparison), operand, next };
  }

  #unary(): Expression {
    const cursor = this.#cursor;
    const { at } = cursor.token;
    cursor.descend();
    let result: Expression;
    if (cursor.skip('-')) result = { kind: 'negative', at, operand: this.#unary() };
    else if (cursor.skip('+')) result = { kind: 'positive', at, operand: this.#unary() };
    else result = this.#postfix(this.#primary());
    cursor.ascend();
    return result;
  }

  #primary(): Expression {
    const cursor = this.#cursor;
    const { kind, text, at } = cursor.token;
    if (kind === 'string') return { kind: 'constant', at, value: this.#strings() };
    if (kind === 'number') return { kind: 'constant', at, value: decodeNumber(cursor.next().text) };
    if (kind === 'name') {
      cursor.next();
      const value = CONSTANTS.get(text);
      if (value !== undefined) return { kind: 'constant', at, value };
      this.#names.read(text);
      return { kind: 'name', at, name: text };
    }
    const items: Expression[] = [];
    if (cursor.skip('(')) {
      const inner: Expression = cursor.is(')') ? { kind: 'tuple', at, items } : this.tuple();
      cursor.expect(')');
      return inner;
    }
    if (cursor.skip('[')) {
      cursor.commaSeparated(']', () => items.push(this.expression()));
      return { kind: 'list', at, items };
    }
    if (!cursor.skip('{')) cursor.expected('an expression');
    cursor.commaSeparated('}', () => {
      items.push(this.expression());
      cursor.expect(':');
      items.push(this.expression());
    });
    return { kind: 'dict', at, items };
  }

  #strings(): string {
    let value = '';
    while (this.#cursor.isKind('string')) {
      const { text, at } = this.#cursor.next();
      const body = this.#newline === '\n' ? text.slice(1, -1) : text.slice(1, -1).replaceAll('\n', this.#newline);
      value += decodeString(body, (problem) => this.#cursor.fail(problem, at));
    }
    return value;
  }

  #postfix(start: Expression): Expression {
    const cursor = this.#cursor;
    let result = start;
    while (cursor.isKind('operator')) {
      if (cursor.skip('.')) result = this.#member(result);
      else if (cursor.is('[')) result = this.#subscript(result);
      else if (cursor.is('(')) result = { kind: 'call', at: result.at, callee: result, args: this.#arguments() };
      else break;
    }
    return result;
  }

  #member(object: Expression): Expression {
    const cursor = this.#cursor;
    const { at, text } = cursor.token;
    if (!cursor.isKind('number') || text.includes('.')) return { kind: 'attribute', at, object, name: cursor.name() };
    return { kind: 'item', at, object, key: this.#primary() };
  }

  #subscript(object: Expression): Expression {
    const cursor = this.#cursor;
    const { at } = cursor.next();
    const none: Expression = { kind: 'constant', at, value: null };
    const bound = (): Expression => (cursor.is(':') || cursor.is(']') ? none : this.expression());
    const items = cursor.is(']') ? [] : [bound()];
    if (cursor.skip(':')) {
      items.push(bound(), cursor.skip(':') ? bound() : none);
      cursor.expect(']');
      return { kind: 'slice', at, items: [object, ...items] };
    }
    while (cursor.skip(',')) items.push(this.expression());
    cursor.expect(']');
    const key: Expression = items.length === 1 && items[0] ? items[0] : { kind: 'tuple', at, items };
    return { kind: 'item', at, object, key };
  }

  #filtered(start: Expression): Expression {
    const cursor = this.#cursor;
    let result = start;
    cursor.descend();
    while (cursor.token.kind !== 'close') {
      if (cursor.skip('|')) {
        const application = this.filter();
        result = { kind: 'apply', at: application.at, operand: result, application };
      } else if (cursor.skip('is')) result = this.#test(result);
      else if (cursor.is('(')) result = { kind: 'call', at: result.at, callee: result, args: this.#arguments() };
      else break;
    }
    cursor.ascend();
    return result;
  }

  #test(operand: Expression): Expression {
    const cursor = this.#cursor;
    const negated = cursor.skip('not');
    const { at } = cursor.token;
    const name = this.#dottedName();
    let args = NO_ARGUMENTS;
    if (cursor.is('(')) args = this.#arguments();
    else if (this.#startsBareArgument()) args = { ...args, values: [this.#postfix(this.#primary())] };
    const test: Expression = { kind: 'apply', at, operand, application: this.#application('test', at, name, args) };
    return negated ? { kind: 'not', at, operand: test } : test;
  }

  #startsBareArgument(): boolean {
    const { kind, text } = this.#cursor.token;
    if (kind === 'operator') return text === '[' || text === '{';
    if (kind !== 'name') return kind === 'string' || kind === 'number';
    if (text === 'is') this.#cursor.fail("tests cannot be chained with 'is'");
    return text !== 'else' && text !== 'or' && text !== 'and';
  }

  #dottedName(): string {
    let name = this.#cursor.name();
    while (this.#cursor.skip('.')) name += `.${this.#cursor.name()}`;
    return name;
  }

  #application(kind: 'filter' | 'test', at: number, name: string, args: Arguments): Application {
    const application = { kind, at, name, args };
    this.#names.need(application);
    return application;
  }

  #arguments(): Arguments {
    const cursor = this.#cursor;
    const values: Expression[] = [];
    const names = new Set<string>();
    let spread: Expression | undefined;
    let spreadKeywords: Expression | undefined;
    cursor.next();
    cursor.commaSeparated(')', () => {
      if (spreadKeywords) cursor.fail("no argument may follow '**'");
      if (cursor.skip('**')) spreadKeywords = this.expression();
      else if (!spread && cursor.skip('*')) spread = this.expression();
      else {
        if (cursor.isKind('name') && cursor.peek().text === '=') {
          if (names.has(cursor.token.text)) cursor.fail(`the argument '${cursor.token.text}' is repeated`);
          names.add(cursor.name());
          cursor.next();
        } else if (spread || names.size > 0) cursor.fail("a positional argument may not follow a keyword or '*'");
        values.push(this.expression());
      }
    });
    if (spread) values.push(spread);
    if (spreadKeywords) values.push(spreadKeywords);
    return { values, names: [...names], spread: spread !== undefined, spreadKeywords: spreadKeywords !== undefined };
  }
}
