import { posix } from 'node:path';
import { unfollowedLinks } from '@brine/files';
import { type Context, defineFunction, ExecutionError, type ExecutionFunction, param } from '@brine/sdk';

type Check = (context: Context, saltenv: string, path: string) => Promise<boolean>;

const saltenv = param.text('The environment.').default('base');

const isFile: Check = async ({ files }, environment, path) => (await files.stat(environment, path)) !== undefined;
const isFolder: Check = async ({ files }, environment, path) => {
  const plain = posix.join(path, '.').replace(/\/$/, '');
  const listing = await files.list(environment, posix.dirname(path));
  if (listing.folders.includes(plain)) return true;
  if (unfollowedLinks(listing).includes(plain)) await files.stat(environment, plain);
  return false;
};
const isEither: Check = async (...where) => (await isFile(...where)) || isFolder(...where);

function checking(what: string, check: Check): ExecutionFunction {
  return defineFunction({
    doc: `Tells whether the state tree has ${what} at a path.`,
    pure: true,
    params: { path: param.text('The path within the tree.'), saltenv },
    run: (args, context) => check(context, args.saltenv, args.path),
  });
}

export const treeFunctions = {
  file_exists: checking('a file', isFile),
  dir_exists: checking('a folder', isFolder),
  path_exists: checking('a file or a folder', isEither),
  findup: defineFunction({
    doc: 'Finds the nearest file or folder of some name, in a folder of the state tree or one above it.',
    pure: true,
    params: {
      startpath: param.text('The folder to start in, such as `tpldir`.').default(''),
      filenames: param.texts('The names to look for, in order.'),
      saltenv,
    },
    async run(args, context) {
      const steps = posix
        .normalize(args.startpath)
        .split('/')
        .filter((step) => step !== '' && step !== '.');
      if (steps.length > 0 && !(await isEither(context, args.saltenv, steps.join('/')))) {
        throw new ExecutionError(`Starting path not found in the state tree: ${args.startpath}`);
      }
      for (let depth = steps.length; depth >= 0; depth--) {
        for (const name of args.filenames) {
          const path = posix.join(...steps.slice(0, depth), name);
          if (await isEither(context, args.saltenv, path)) return path;
        }
      }
      throw new ExecutionError(`There is no ${args.filenames.join(' or ')} in '${args.startpath}' or above it`);
    },
  }),
};
