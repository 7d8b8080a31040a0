import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { unlessMissingSync } from '@brine/runtime';
import { Dict, excerpt, isDict, messageOf, ParseError, str, typeName, type Value } from '@brine/value';
import { GrainsError } from './machine.ts';

export function grainsFilePath(opts: Dict): string {
  const proxyid = opts.get('proxyid');
  return join(str(opts.get('config_dir') ?? '/etc/salt'), ...(proxyid ? ['proxy.d', str(proxyid)] : []), 'grains');
}

/** A file that cannot be used is an error: without its grains, a machine would be given another's states. */
export async function readGrainsFile(path: string): Promise<Dict> {
  let text = '';
  let grains: Value;
  try {
    text = unlessMissingSync(() => readFileSync(path, 'utf8')) ?? '';
    grains = text === '' ? null : (await import('@brine/value/yaml')).parseYaml(text, { lastWins: true });
  } catch (cause) {
    const problem =
      cause instanceof ParseError
        ? `The grains file is not valid YAML: ${path}, ${cause.message}\n${excerpt(text, cause.position)}`
        : `Cannot read the grains file ${path}: ${messageOf(cause)}`;
    throw new GrainsError(problem, { cause });
  }
  if (grains === null) return new Dict();
  if (isDict(grains)) return grains;
  throw new GrainsError(`The grains file ${path} must hold 'name: value' lines, not a ${typeName(grains)}`);
}
