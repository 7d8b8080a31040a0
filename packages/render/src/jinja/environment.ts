import { builtinFilter, Environment, lipsum, type SyntaxOptions, type Tag } from '@brine/jinja';
import type { Context } from '@brine/sdk';
import { str, truthy } from '@brine/value';
import { collectionFilters } from './filters/collections.ts';
import { combinatoricFilters } from './filters/combinatorics.ts';
import { dictFilters } from './filters/dicts.ts';
import { encodingFilters } from './filters/encoding.ts';
import { machineFilters } from './filters/machine.ts';
import { networkFilters, resolverFilters } from './filters/network.ts';
import { serializerFilters } from './filters/serializers.ts';
import { textFilters } from './filters/text.ts';
import { functions as saltFunctions, tests as saltTests } from './globals.ts';
import type { Host } from './host.ts';
import { loader } from './loader.ts';
import { harmless, notingOutside } from './repeatable.ts';

const filters = notingOutside({
  ...harmless({ random: builtinFilter('random') }),
  ...collectionFilters,
  ...combinatoricFilters,
  ...dictFilters,
  ...encodingFilters,
  ...machineFilters,
  ...networkFilters,
  ...resolverFilters,
  ...serializerFilters,
  ...textFilters,
});
const functions = notingOutside({ ...saltFunctions, ...harmless({ lipsum }) });
const tests = notingOutside(saltTests);

const tags: Record<string, Tag> = { profile: { form: 'section', end: 'endprofile' } };
for (const format of ['yaml', 'json', 'text']) {
  tags[`load_${format}`] = { form: 'capture', end: 'endload', filter: `load_${format}` };
  tags[`import_${format}`] = { form: 'import', filter: `load_${format}` };
}

const FLAG_SETTINGS = /^(trim_blocks|lstrip_blocks|keep_trailing_newline)$/;
const TEXT_SETTINGS =
  /^((block|variable|comment)_(start|end)_string|line_(statement|comment)_prefix|newline_sequence)$/;

/** The syntax that the option `jinja_env` or `jinja_sls_env` asks for. */
export function configuredSyntax(context: Context, option: 'jinja_env' | 'jinja_sls_env'): Partial<SyntaxOptions> {
  const syntax: Record<string, string | boolean> = {};
  for (const [key, value] of context.options[option]) {
    const name = str(key).toLowerCase();
    const property = name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
    if (FLAG_SETTINGS.test(name)) syntax[property] = truthy(value);
    else if (!TEXT_SETTINGS.test(name)) context.log.warning(`${option} has no setting '${name}'`);
    else if (value !== null) syntax[property] = str(value);
  }
  if (context.options.jinja_trim_blocks) syntax.trimBlocks = true;
  if (context.options.jinja_lstrip_blocks) syntax.lstripBlocks = true;
  return syntax;
}

/** As many as there are configurations in use, which is a handful. */
const environments = new Map<string, Environment<Host>>();

export function saltEnvironment(syntax: Partial<SyntaxOptions>, allowUndefined: boolean): Environment<Host> {
  const key = JSON.stringify([syntax, allowUndefined]);
  const environment =
    environments.get(key) ?? new Environment<Host>({ syntax, allowUndefined, loader, filters, tests, functions, tags });
  environments.set(key, environment);
  return environment;
}
