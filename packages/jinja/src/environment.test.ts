import { Dict, dict, str, type Value, ValueError } from '@brine/value';
import { describe, expect, it } from 'vitest';
import {
  asText,
  type BinaryOperator,
  define,
  defineWithContext,
  Environment,
  type Rendered,
  type Tag,
  TemplateFunction,
  TemplateObject,
  toData,
} from './index.ts';
import { failure, render } from './testing/render.ts';

/** Answers everything late, as a table of functions that load on first use does. */
class Registry extends TemplateObject {
  readonly typeName = 'Registry';
  readonly secret = 'a JavaScript property';

  override async item(key: Value): Promise<Value | undefined> {
    return key === 'echo'
      ? new TemplateFunction(
          'echo',
          define('text', async (text) => text),
        )
      : undefined;
  }

  override async contains(key: Value): Promise<boolean> {
    return key === 'echo';
  }

  override async iterate(): Promise<Value[]> {
    return ['echo'];
  }

  override names(): string[] {
    return ['echo'];
  }
}

class Day extends TemplateObject {
  readonly typeName = 'Day';
  readonly number: number;

  constructor(number: number) {
    super();
    this.number = number;
  }

  override repr(): string {
    return `day ${this.number}`;
  }

  override operate(operator: BinaryOperator, other: Value): Value | undefined {
    return operator === '+' && typeof other === 'number' ? new Day(this.number + other) : undefined;
  }

  override compare(other: Value): number | undefined {
    return other instanceof Day ? this.number - other.number : undefined;
  }

  override format(spec: string): string {
    return `${spec}${this.number}`;
  }
}

describe('host objects', () => {
  const variables = { registry: new Registry(), day: new Day(1) };

  it.each([
    ["{{ registry['echo'](1) }}{{ registry.echo(text=2) }}", '12'],
    [
      "{{ 'echo' in registry, 'x' not in registry, registry.x is defined, registry['echo'] is defined }}",
      '(True, True, False, True)',
    ],
    [
      "{% for name in registry %}{{ name }}{% endfor %} {{ registry | map('upper') | join }} {{ registry | sort }}",
      "echo ECHO ['echo']",
    ],
    ["{{ [registry] | selectattr('echo') | map(attribute='x', default=0) | list }}", '[0]'],
    [
      '{{ registry.secret is defined, registry.typeName is defined, registry.constructor is defined }}',
      '(False, False, False)',
    ],
    [
      "{{ day + 1, 2 + day, day < day + 1, [day + 1, day] | sort, '{:d}'.format(day) }}",
      "(day 2, day 3, True, [day 1, day 2], 'd1')",
    ],
  ])('%s', async (text, expected) => {
    expect((await render(text, { variables })).text).toBe(expected);
  });

  it.each([
    ['{{ registry.ecoh() }}', "Did you mean 'echo'?"],
    ['{{ day - 1 }}', "'-' does not apply to values of type 'Day' and 'int'"],
    ['{{ day < 1 }}', 'cannot order'],
  ])('%s fails', async (text, problem) => {
    expect((await failure(text, { variables })).problem).toContain(problem);
  });
});

describe('an environment', () => {
  it('is synchronous while its host is, and hands each render its own host', () => {
    const environment = new Environment<string>({
      filters: {
        sign: defineWithContext<string>('text', ({ host, templateName }, text) => `${text} ${host} ${templateName}`),
      },
      loader: {
        join: (name, parent) => `${parent}/${name}`,
        load: (name, host) => ({ name, text: `{{ '${host}' | sign }}` }),
      },
    });
    const texts = ['a', 'b'].map(
      (host) => (environment.render({ name: 'top', text: "{% include 'x' %}" }, { host }) as Rendered).text,
    );
    expect(texts).toEqual(['a a top/x', 'b b top/x']);
  });

  it('carries nothing from one render to the next', async () => {
    const environment = new Environment({
      loader: { load: (name) => ({ name, text: '{% set shared = [] %}' }) },
      functions: { keywords: (_, kwargs) => kwargs },
    });
    const text =
      "{% from 'lib' import shared %}{% set own, k = {}, keywords() %}{{ shared, own, k }}{% do shared.append(1), own.update(a=1), k.update(a=1) %}";
    for (const name of ['first', 'second']) {
      expect((await environment.render({ name, text }, { host: undefined })).text).toBe('([], {}, {})');
    }
  });

  it('parses one text anew for each syntax', async () => {
    expect((await render('<1>{{ 2 }}')).text).toBe('<1>2');
    expect((await render('<1>{{ 2 }}', { syntax: { variableStartString: '<', variableEndString: '>' } })).text).toBe(
      '1{{ 2 }}',
    );
  });

  it('lets the loader change the globals for a template without context', async () => {
    const globals = dict({ file: 'main' });
    const load = (name: string) => {
      globals.set('file', name);
      return { name, text: '{{ file }}' };
    };
    const text = "{% import 'lib' as lib %}{{ lib }} {{ file }}";
    const rendered = await new Environment({ loader: { load } }).render(
      { name: 'main', text },
      { host: undefined, globals },
    );
    expect(rendered.text).toBe('lib main');
  });

  it.each([{ blockStartString: '' }, { blockStartString: '{{' }, { newlineSequence: 'x' }])(
    'refuses the syntax %j',
    (syntax) => {
      expect(() => new Environment({ syntax })).toThrow(ValueError);
    },
  );
});

describe("a host's tags", () => {
  const tags: Record<string, Tag> = {
    load_words: { form: 'capture', end: 'endload', filter: 'words' },
    import_words: { form: 'import', filter: 'words' },
    import_place: { form: 'import', filter: 'place' },
    timed: { form: 'section', end: 'endtimed' },
  };
  const filters = {
    words: define('text', (text) => asText(text).split(' ')),
    place: defineWithContext(
      'text',
      (context, text) => context.locate(asText(text), asText(text).indexOf('here'))?.line ?? null,
    ),
  };
  const files = {
    data: "{{ x | default('hidden') }} b",
    lib: "{% import_words 'data' as exported %}",
    marked: '{#\n\n#}a\nhere',
  };

  it.each([
    ['{% load_words as w %}{{ x }} b{% endload %}{{ w }}', "['a', 'b']"],
    ["{% import_words 'data' as w %}{{ w }}", "['hidden', 'b']"],
    ["{% import_words 'data' as w with context %}{{ w }}", "['a', 'b']"],
    ["{% from 'lib' import exported %}{{ exported }}", "['hidden', 'b']"],
    ["{% timed as 'label' %}{% set x = 1 %}{{ x }}{% endtimed %}{{ x }}", '1a'],
    ["{% import_place 'marked' as line %}{{ line }} {{ 'here' | place }}", '4 None'],
  ])('%s', async (text, expected) => {
    expect((await render(text, { tags, filters, files, variables: { x: 'a' } })).text).toBe(expected);
  });
});

describe('the map of the output', () => {
  const files = { part: '\nincluded', lib: '{% macro m() -%}\n\n  from-macro\n{% endmacro %}' };
  const text = [
    "{% from 'lib' import m %}first",
    '{% for i in [1, 2] -%}',
    '  row{{ i }}',
    '{% endfor %}{# a',
    "comment #}{{ 'x\\nprinted' }}",
    "{% include 'part' %}{{ m() }}{{ m() | upper }}",
    'last',
  ].join('\n');

  describe.each(['\n', '\r\n'])('with the newline %j', (newlineSequence) => {
    it.each([
      ['first', 'main', 1, 26],
      ['row2', 'main', 3, 3],
      ['printed', 'main', 5, 11],
      ['included', 'part', 2, 1],
      ['from-macro', 'lib', 3, 3],
      ['FROM-MACRO', 'main', 6, 30],
      ['last', 'main', 7, 1],
    ])('finds %s', async (word, file, line, column) => {
      const rendered = await render(text, { files, syntax: { newlineSequence } });
      expect(rendered.locate(rendered.text.indexOf(word))).toEqual({ file, line, column });
    });
  });

  it("finds a macro's line after thousands of calls", async () => {
    const text = '{% macro m(n) -%}\nx\n<{{ n }}>{% endmacro %}{% for n in range(3000) %}{{ m(n) }}\n{% endfor %}';
    const rendered = await render(text);
    expect(rendered.locate(rendered.text.indexOf('<2999>'))?.line).toBe(3);
    expect(rendered.locate(rendered.text.indexOf('x\n<1500>'))?.line).toBe(2);
  });

  it('takes the end for the last character, and has no place in empty output', async () => {
    expect((await render('a\nb')).locate(3)?.line).toBe(2);
    expect((await render('')).locate(0)).toBeUndefined();
  });
});

it('keeps many variables of one scope apart', async () => {
  const numbers = Array.from({ length: 40 }, (_, index) => index);
  const sets = numbers.map((n) => `{% set v${n} = ${n} %}`).join('');
  const text = `{% for _ in [1] %}${sets}{% set v3 = 'new' %}{{ v0 }} {{ v3 }} {{ v39 }}{% endfor %}`;
  expect((await render(text)).text).toBe('0 new 39');
});

describe('toData', () => {
  const filters = { data: define('value', (value) => str(toData(value))) };

  it("replaces the engine's objects at any depth", async () => {
    const text = "{{ {'a': ['x' | safe, range(2), {1: 2}.items(), ([1] | select,)]} | data }}";
    expect((await render(text, { filters })).text).toBe("{'a': ['x', [0, 1], [(1, 2)], ([1],)]}");
    expect((await failure('{{ [[nope]] | data }}', { filters })).problem).toContain("'nope' is undefined");
  });

  it('keeps the identity of plain data, even if it holds itself', () => {
    const data = new Dict([['list', [1]]]);
    data.set('self', data);
    expect(toData(data)).toBe(data);
  });
});
