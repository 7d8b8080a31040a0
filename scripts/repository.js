// Adds packages to a folder that a web server offers to apt and dnf, and signs it with a key in GnuPG's keyring.
// Usage: repository.js --key KEY --url URL FOLDER PACKAGE...
import { cpSync, existsSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { basename, extname, join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { main, PACKAGING, run, write } from './packages/files.js';

const USAGE = 'Usage: npm run repository -- --key KEY --url URL FOLDER PACKAGE...';
const PLACES = { '.deb': 'apt/pool', '.rpm': 'rpm' };
const APT_ARCHITECTURES = ['amd64', 'arm64'];

const sign = (key, how, from, to) =>
  run('gpg', [
    '--batch',
    '--yes',
    '--armor',
    '--digest-algo=SHA256',
    `--local-user=${key}`,
    `--output=${to}`,
    how,
    from,
  ]);

function indexForApt(folder, key) {
  const suite = join(folder, 'dists/stable');
  for (const architecture of APT_ARCHITECTURES) {
    const packages = run('apt-ftparchive', ['--arch', architecture, 'packages', 'pool'], folder);
    write(join(suite, `main/binary-${architecture}/Packages`), packages && `${packages}\n`);
  }
  const fields = { Origin: 'Brine', Suite: 'stable', Components: 'main', Architectures: APT_ARCHITECTURES.join(' ') };
  const options = Object.entries(fields).map(([field, value]) => `-oAPT::FTPArchive::Release::${field}=${value}`);
  // An earlier one would be listed in the new.
  rmSync(join(suite, 'Release'), { force: true });
  write(join(suite, 'Release'), `${run('apt-ftparchive', [...options, 'release', suite])}\n`);
  sign(key, '--clearsign', join(suite, 'Release'), join(suite, 'InRelease'));
}

function indexForDnf(folder, key) {
  run('createrepo_c', ['--quiet', folder]);
  const index = join(folder, 'repodata/repomd.xml');
  sign(key, '--detach-sign', index, `${index}.asc`);
}

function add(path, folder, key) {
  const place = join(folder, PLACES[extname(path)], basename(path));
  // It gets its name once it is whole and signed.
  const copy = `${place}.new`;
  cpSync(path, copy);
  if (extname(path) === '.rpm') {
    const gpg = run('sh', ['-c', 'command -v gpg']);
    run('rpmsign', ['--addsign', `--define=__gpg ${gpg}`, `--define=_gpg_name ${key}`, copy]);
  }
  renameSync(copy, place);
}

main(() => {
  const options = { key: { type: 'string' }, url: { type: 'string' } };
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const { key, url } = values;
  if (!key || !url || positionals.length === 0) throw new Error(USAGE);
  // It goes into a shell script, and into apt's and dnf's files.
  if (!/^(https?|file):\/\/[\w.~:/@%+[\]-]+$/.test(url)) throw new Error(`--url must be a plain URL, not '${url}'.`);
  const [folder, ...packages] = positionals.map((path) => resolve(path));
  const unfit = packages.find((path) => !PLACES[extname(path)] || !existsSync(path));
  if (unfit) throw new Error(`${unfit} is no .deb or RPM.`);
  const publicKey = run('gpg', ['--batch', '--armor', '--export-options=export-minimal', '--export', key]);
  if (!publicKey) throw new Error(`GnuPG has no key '${key}'.`);

  for (const path of packages) add(path, folder, key);
  if (existsSync(join(folder, 'apt'))) indexForApt(join(folder, 'apt'), key);
  if (existsSync(join(folder, 'rpm'))) indexForDnf(join(folder, 'rpm'), key);
  write(join(folder, 'brine.asc'), `${publicKey}\n`);
  const script = readFileSync(join(PACKAGING, 'install.sh'), 'utf8');
  write(join(folder, 'install.sh'), script.replace('@KEY@', publicKey).replace('@URL@', url.replace(/\/+$/, '')));
});
