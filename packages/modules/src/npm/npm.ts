import { type Context, param } from '@brine/sdk';
import { readEnvironment } from '../shared/commands/params.ts';
import { requireProgram } from '../shared/commands/prerequisites.ts';
import type { CommandResult } from '../shared/commands/run.ts';
import { longOptions, outputOf, runTool } from '../shared/commands/tool.ts';

export const npmParams = {
  pkg: param.text('A package, such as `express`, `express@^4` or the path of a tarball.'),
  pkgs: param.texts('Several packages.').optional().unlessEmpty(),
  dir: param.text('The project to install in. Default: install globally.').optional().unlessEmpty(),
  user: param.text('The account that runs npm.').optional().unlessEmpty(),
  registry: param.text('The registry.').optional().unlessEmpty(),
  env: param.custom('list or mapping', 'Variables to add to the environment.', readEnvironment).optional(),
};

export interface NpmPlace {
  dir?: string | undefined;
  user?: string | undefined;
  registry?: string | undefined;
  env?: Record<string, string> | undefined;
}

export type Package = { version?: string; resolved?: string };
export type Summary = { added: number; removed: number; changed: number };

function runNpm(context: Context, place: NpmPlace, options: string[], operands: string[]): Promise<CommandResult> {
  const { dir, user, registry } = place;
  // Without a prefix, npm would settle on any folder above that has a package.json.
  const where = longOptions(dir === undefined ? { global: true } : { prefix: dir });
  const env = { npm_config_update_notifier: 'false', ...(registry && { npm_config_registry: registry }), ...place.env };
  return runTool(context, [requireProgram('npm'), ...options, ...where, '--', ...operands], { cwd: dir, user, env });
}

export const npm = async (
  context: Context,
  place: NpmPlace,
  options: string[],
  operands: string[] = [],
): Promise<string> => outputOf(context, `npm ${options[0]}`, await runNpm(context, place, options, operands));

export async function listPackages(
  context: Context,
  place: NpmPlace,
  only: string[] = [],
  depth = 0,
): Promise<Map<string, Package>> {
  const result = await runNpm(context, place, ['ls', '--json', `--depth=${depth}`], only);
  const { dependencies = {}, error } = JSON.parse(result.stdout.startsWith('{') ? result.stdout : '{"error":{}}');
  // npm also fails for a tree with missing or extra packages, and for a global prefix that is not there yet.
  if (error && !['ELSPROBLEMS', 'ENOENT'].includes(error.code)) outputOf(context, 'npm ls', result);
  return new Map(Object.entries<Package>(dependencies).filter(([, { version }]) => version !== undefined));
}

export async function installPackages(
  context: Context,
  place: NpmPlace,
  specs: string[],
  dryRun = false,
): Promise<Summary> {
  const options = longOptions({ json: true, 'no-audit': true, 'dry-run': dryRun, 'ignore-scripts': dryRun });
  const output = await npm(context, place, ['install', ...options], specs);
  // The output of install scripts comes first.
  return JSON.parse(output.slice(output.lastIndexOf('\n{') + 1));
}

/** The installed package that meets a specification, as `name@version`. Only npm can judge a tag such as `latest`, or a file. */
export async function satisfying(spec: string, installed: Map<string, Package>): Promise<string | undefined> {
  const [, name, range] = /^((?:@[^/@]+\/)?[^/@:.][^/@:]*)(?:@([^/:]+))?$/.exec(spec) ?? [];
  if (name === undefined || spec.endsWith('.tgz')) {
    const fromThere = ({ resolved = '' }: Package): boolean =>
      resolved === spec || (!spec.includes('#') && resolved.startsWith(`${spec}#`));
    const found = [...installed].find(([, item]) => fromThere(item));
    return found && `${found[0]}@${found[1].version}`;
  }
  const version = installed.get(name)?.version;
  if (version === undefined) return undefined;
  if (range === undefined) return `${name}@${version}`;
  const { default: semver } = await import('semver');
  return semver.satisfies(version, range) ? `${name}@${version}` : undefined;
}
