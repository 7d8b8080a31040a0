import type { Value } from '@brine/value';
import type { Comparison } from '../python/comparison.ts';
import type { BinaryOperator } from '../python/object.ts';

/** A node. `at` is an offset in the source. */
type Node<Kind extends string, Fields = unknown> = { kind: Kind; at: number } & Fields;

export interface Arguments {
  /** The positional ones, then those of `names`, then `*spread` and `**spreadKeywords` where they are given. */
  values: Expression[];
  names: string[];
  spread: boolean;
  spreadKeywords: boolean;
}

export type Application = Node<'filter' | 'test', { name: string; args: Arguments }>;
export type Call = Node<'call', { callee: Expression; args: Arguments }>;
/** One link of a chain such as `a < b <= c`. */
export type Compared = { at: number; operator: Comparison; operand: Expression; next: Compared | undefined };

export type Expression =
  | Node<'constant', { value: Value }>
  | Node<'name', { name: string }>
  | Node<'list' | 'tuple' | 'concat', { items: Expression[] }>
  /** Keys and values alternate. */
  | Node<'dict', { items: Expression[] }>
  | Node<'attribute', { object: Expression; name: string }>
  | Node<'item', { object: Expression; key: Expression }>
  /** The object, start, stop and step. */
  | Node<'slice', { items: Expression[] }>
  | Node<'apply', { operand: Expression; application: Application }>
  | Node<'not' | 'negative' | 'positive', { operand: Expression }>
  | Node<'and' | 'or', { left: Expression; right: Expression }>
  | Node<'binary', { operator: BinaryOperator; left: Expression; right: Expression }>
  | Node<'conditional', { test: Expression; chosen: Expression; otherwise: Expression | undefined }>
  | Node<'compare', { first: Expression; comparison: Compared }>
  | Call;

export type Target =
  | Node<'name', { name: string }>
  | Node<'member', { name: string; attribute: string }>
  | Node<'tuple', { items: Target[] }>;

/** Statements with a scope of their own. */
export interface Body {
  statements: Statement[];
  /** Names that the body assigns before it reads them. Until then, they hide a context variable of that name. */
  hidden: string[];
}

export interface MacroDefinition {
  name: string;
  parameters: string[];
  /** Those of the last parameters. */
  defaults: Expression[];
  body: Body;
  takesCaller: boolean;
  takesVarargs: boolean;
  takesKwargs: boolean;
}

type Text = Node<'text', { text: string }>;
export type Block = Node<'block', { name: string; scoped: boolean; required: boolean; body: Body }>;
export type Include = Node<'include', { template: Expression; withContext: boolean; ignoreMissing: boolean }>;
export type Import = Node<'import', { template: Expression; withContext: boolean; name: string; filter?: Application }>;
export type FromImport = Node<'from', { template: Expression; withContext: boolean; names: [string, string][] }>;
export type Extends = Node<'extends', { template: Expression }>;
export type If = Node<'if', { branches: { test: Expression; statements: Statement[] }[]; otherwise: Statement[] }>;
/** A `set` block, or without a target a `filter` block. */
export type Capture = Node<'capture', { target: Target | undefined; filters: Application[]; body: Body }>;
export type For = Node<
  'for',
  {
    target: Target;
    items: Expression;
    test: Expression | undefined;
    recursive: boolean;
    usesLoop: boolean;
    body: Body;
    otherwise: Body | undefined;
  }
>;

export type Statement =
  | Node<'print', { value: Expression }>
  | Node<'do', { value: Expression }>
  | Node<'set', { target: Target; value: Expression }>
  | Node<'with', { targets: Target[]; values: Expression[]; body: Body }>
  | Node<'autoescape', { enabled: Expression; body: Body }>
  | Node<'macro', { macro: MacroDefinition }>
  | Node<'callBlock', { call: Call; caller: MacroDefinition }>
  | Node<'break' | 'continue'>
  | Text
  | If
  | For
  | Capture
  | Block
  | Include
  | Import
  | FromImport
  | Extends;

/** Holds nothing that a render can change, so that renders can share it. */
export interface Program {
  body: Body;
  blocks: Map<string, Block>;
  /** The filters and tests that must exist. Those under a condition need to only when they are reached. */
  needs: Application[];
}
