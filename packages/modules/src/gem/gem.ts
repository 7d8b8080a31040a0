import { type Context, ExecutionError, param } from '@brine/sdk';
import { requireProgram } from '../shared/commands/prerequisites.ts';
import { longOptions, outputOf, runTool } from '../shared/commands/tool.ts';
import { isFile } from '../shared/fs/paths.ts';
import { optionalText } from '../shared/optional.ts';
import { users } from '../shared/os/accounts.ts';

export const gemParams = {
  ruby: optionalText('With RVM or rbenv, the Ruby to use.'),
  gem_bin: optionalText('The gem program, in place of that of RVM, rbenv or the PATH.'),
  user: optionalText('The account that runs it.'),
};

export const installParams = {
  version: optionalText('A version, or requirements such as `~> 1.2` or `>= 1, < 2`.'),
  rdoc: param.flag('Generate RDoc documentation.').default(false),
  ri: param.flag('Generate RI documentation.').default(false),
  pre_releases: param.flag('Accept a pre-release.').default(false),
  proxy: optionalText('The HTTP proxy.'),
  source: optionalText('A further gem server.'),
};

export type Ruby = Partial<Record<keyof typeof gemParams, string | undefined>>;

async function commandOf(context: Context, { ruby, gem_bin, user }: Ruby): Promise<string[]> {
  if (gem_bin) return [requireProgram(gem_bin)];
  const home = user && user !== 'root' ? (await users.find(context, user))?.home : undefined;
  const rvm = home ? `${home}/.rvm/bin/rvm` : '/usr/local/rvm/bin/rvm';
  if (isFile(rvm)) return [rvm, ruby ?? 'default', 'do', 'gem'];
  const rbenv = home ? `${home}/.rbenv` : '/usr/local/rbenv';
  if (isFile(`${rbenv}/bin/rbenv`)) {
    return ['env', `RBENV_ROOT=${rbenv}`, `RBENV_VERSION=${ruby ?? ''}`, `${rbenv}/bin/rbenv`, 'exec', 'gem'];
  }
  if (ruby) context.log.warning(`ruby: ${ruby} has no effect, as neither RVM nor rbenv is installed`);
  return [requireProgram('gem')];
}

/** gem hands what follows `--` to an extension's build, so that cannot shield the operands. */
export async function gem(context: Context, ruby: Ruby, words: string[], operands: string[] = []): Promise<string> {
  const flag = operands.find((operand) => operand.startsWith('-'));
  if (flag) throw new ExecutionError(`'${flag}' is not the name of a gem`);
  const argv = [...(await commandOf(context, ruby)), ...words, ...operands];
  return outputOf(context, `gem ${words[0]}`, await runTool(context, argv, { user: ruby.user }));
}

/** The versions of each gem, newest first, as gem prints them: one may be marked `default: `, or name a platform. */
export async function listGems(context: Context, ruby: Ruby, prefix = ''): Promise<Map<string, string[]>> {
  const listing = await gem(context, ruby, ['list'], prefix ? [prefix] : []);
  return new Map(
    Array.from(listing.matchAll(/^(\S+) \((.+)\)/gm), ([, name = '', all = '']) => [name, all.split(', ')]),
  );
}

export const listSources = async (context: Context, ruby: Ruby): Promise<string[]> =>
  (await gem(context, ruby, ['sources', '--list'])).match(/^\w+:\/\/\S+/gm) ?? [];

export const changeSource = (context: Context, ruby: Ruby, verb: 'add' | 'remove', url: string): Promise<string> =>
  gem(context, ruby, ['sources', `--${verb}=${url}`]);

type Installing = Ruby &
  Record<'rdoc' | 'ri' | 'pre_releases', boolean> &
  Record<'version' | 'proxy' | 'source', string | undefined>;

export function installGems(context: Context, names: string[], args: Installing): Promise<string> {
  const documents = [args.rdoc && 'rdoc', args.ri && 'ri'].filter(Boolean).join(',');
  const options = longOptions({
    version: args.version,
    ...(documents ? { document: documents } : { 'no-document': true }),
    prerelease: args.pre_releases,
    'http-proxy': args.proxy,
    source: args.source,
  });
  return gem(context, args, ['install', ...options], names);
}

export const uninstallGems = (context: Context, ruby: Ruby, names: string[]): Promise<string> =>
  gem(context, ruby, ['uninstall', '--all', '--executables'], names);
