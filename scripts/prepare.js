// npm runs this after a plain install, before it packs, and in the clone that it makes for `npm install git+...`.
import { execFileSync } from 'node:child_process';
import { existsSync, lstatSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';

// Under `npm install -g git+...`, the install inside the clone inherits -g. It therefore installs no development
// dependencies, and links the clone, which is about to be deleted, to where the package belongs.
const { npm_config_global, npm_config_location, npm_config_prefix, ...env } = process.env;
const npm = (...args) => execFileSync('npm', args, { env, stdio: ['ignore', 2, 2] });

if (!existsSync('node_modules/rolldown')) {
  const installed = join(env.npm_config_global_prefix ?? '', 'lib/node_modules/brine');
  const isStrayLink =
    lstatSync(installed, { throwIfNoEntry: false })?.isSymbolicLink() && realpathSync(installed) === realpathSync('.');
  if (isStrayLink && env._PACOTE_NO_PREPARE_) {
    unlinkSync(installed);
    mkdirSync(installed);
  }
  npm('ci', '--ignore-scripts', '--include=dev', '--no-audit', '--no-fund', '--no-dry-run');
}
npm('run', '--silent', 'build');
execFileSync(process.execPath, ['scripts/types.js'], { stdio: ['ignore', 2, 2] });
