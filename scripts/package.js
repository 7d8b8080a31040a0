// Builds a tarball, a .deb and an RPM that carry their own Node, and prints their paths.
// Usage: package.js [--node PATH] [--allow-end-of-life] [--formats tar,deb,rpm] [OUTPUT_FOLDER]
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { gzipSync } from 'node:zlib';
import { bin, description, link, main, PACKAGING, REPOSITORY, run, version, write } from './packages/files.js';
import { manPages } from './packages/man.js';
import { examineNode, librariesOf } from './packages/node.js';

/** Those whose commands, units or Python the package replaces or would be shadowed by. */
const SALT_PACKAGES = 'salt-common, salt-master, salt-minion, salt-api, salt-proxy, salt-ssh, salt-syndic';
const PYTHON_CLIENT = '/usr/lib/brine/current/packages/client/python';
/** dpkg and rpm sort a version with `~` before the one without. */
const PACKAGE_VERSION = version.replace('-', '~');
const ARCHITECTURES = { x64: { deb: 'amd64', rpm: 'x86_64' }, arm64: { deb: 'arm64', rpm: 'aarch64' } };
const ROLES = ['master', 'minion'];
// Not /etc/salt/master and minion: dpkg would stop a swap to ask about the operator's own.
const exampleOf = (role) => `/etc/salt/${role}.d/00-brine.conf`;

/** The copy shares its files with the original, so a file in it is changed by replacing it. */
function copyByLinks(from, to) {
  mkdirSync(dirname(to), { recursive: true });
  run('cp', ['-al', from, to]);
}

function move(from, to) {
  mkdirSync(dirname(to), { recursive: true });
  renameSync(from, to);
}

/** What `npm install` would install, and Node. */
function stageProgram(scratch, node) {
  const packed = run('npm', ['pack', '--silent', '--ignore-scripts', '--pack-destination', scratch], REPOSITORY);
  run('tar', ['-xzf', packed.split('\n').at(-1), '--no-same-owner'], scratch);
  const folder = join(scratch, 'package');
  for (const [parent, own] of [
    ['zeromq/build', /^(linux|manifest\.json)$/],
    ['zeromq/build/linux', new RegExp(`^${node.arch}$`)],
    ['@photostructure/sqlite/prebuilds', new RegExp(`^linux-${node.arch}$`)],
  ]) {
    const path = join(folder, 'node_modules', parent);
    for (const name of readdirSync(path)) if (!own.test(name)) rmSync(join(path, name), { recursive: true });
  }
  run(process.execPath, [join(REPOSITORY, 'scripts/types.js'), join(folder, 'dist/types')]);
  cpSync(node.path, join(folder, 'node/node'));
  cpSync(node.licence, join(folder, 'node/LICENSE'));
  // Another Node would turn down the bytecode of the build's, and every command would start slowly.
  const bundles = readdirSync(join(folder, 'apps')).map((app) => join(folder, 'apps', app, 'dist'));
  const save = `const { saveBytecode } = await import(process.argv[1]); process.argv.slice(2).forEach(saveBytecode);`;
  run(node.path, [
    '--input-type=module',
    '-e',
    save,
    import.meta.resolve('./bytecode.js'),
    ...bundles.filter(existsSync),
  ]);
  return folder;
}

/** The files that belong to the system, laid out as on Debian. */
function stageSystem(scratch, program, node) {
  const at = (path) => join(scratch, 'system', path);
  for (const unit of readdirSync(join(PACKAGING, 'systemd'))) {
    if (unit.replace(/@?\.service$/, '') in bin)
      cpSync(join(PACKAGING, 'systemd', unit), at(`lib/systemd/system/${unit}`));
  }
  const script = (shell) => `${run(node.path, [join(program, bin.brine), 'completion', shell])}\n`;
  write(at('usr/share/bash-completion/completions/brine'), script('bash'));
  for (const name of Object.keys(bin))
    if (name !== 'brine') link('brine', at(`usr/share/bash-completion/completions/${name}`));
  write(at('usr/share/zsh/vendor-completions/_brine'), script('zsh'));
  for (const [name, page] of manPages(node.path, program)) write(at(`usr/share/man/man1/${name}.1.gz`), gzipSync(page));
  for (const name of ['README.md', 'CHANGELOG.md', 'docs'])
    cpSync(join(REPOSITORY, name), at(`usr/share/doc/brine/${name}`), { recursive: true });
  cpSync(join(PACKAGING, 'swap'), at('usr/share/brine/swap'), { recursive: true });
  for (const role of ROLES) cpSync(join(PACKAGING, 'examples', `${role}.conf`), at(exampleOf(role)));
  return at('');
}

/** What the .deb and the RPM install. Gives what it needs of the system. */
function stageInstalled(root, { program, system, node }) {
  copyByLinks(system, root);
  const files = join(root, 'usr/lib/brine/files');
  copyByLinks(program, files);
  for (const [command, entry] of Object.entries(bin)) {
    const text = readFileSync(join(files, entry), 'utf8').replace(/^#!.*/, '#!/usr/lib/brine/current/node/node');
    rmSync(join(files, entry));
    write(join(files, entry), text, 0o755);
    link(`../lib/brine/current/${entry}`, join(root, 'usr/bin', command));
  }
  for (const name of ['activate', 'restart-minion']) cpSync(join(PACKAGING, name), join(root, 'usr/lib/brine', name));
  // ZeroMQ has several builds, of which the oldest needs less than Node does.
  const sqlite = `node_modules/@photostructure/sqlite/prebuilds/linux-${node.arch}/@photostructure+sqlite.glibc.node`;
  return librariesOf([node.path, join(program, sqlite)]);
}

function buildTarball({ scratch, program, system, node }, output) {
  const name = `brine-${version}-linux-${node.arch}`;
  const root = join(scratch, name);
  copyByLinks(program, root);
  for (const [command, entry] of Object.entries(bin)) {
    const script = `#!/bin/sh\nself=$(readlink -f "$0")\nexec "\${self%/bin/*}/node/node" "\${self%/bin/*}/${entry}" "$@"\n`;
    write(join(root, 'bin', command), script, 0o755);
  }
  copyByLinks(system, join(root, 'system'));
  const path = join(output, `${name}.tar.gz`);
  run('tar', ['-czf', path, '--owner=0', '--group=0', '--mode=go-w,a+rX', '--sort=name', name], scratch);
  return path;
}

function buildDeb(staged, output) {
  const root = join(staged.scratch, 'deb');
  const { glibc, needsAtomic } = stageInstalled(root, staged);
  // It comes last on the path, so a real Salt wins.
  write(join(root, 'usr/lib/python3/dist-packages/zz-brine.pth'), `${PYTHON_CLIENT}\n`);
  for (const name of ['postinst', 'prerm', 'postrm'])
    cpSync(join(PACKAGING, 'debian', name), join(root, 'DEBIAN', name));
  const control = {
    Package: 'brine',
    Version: PACKAGE_VERSION,
    Architecture: ARCHITECTURES[staged.node.arch].deb,
    Maintainer: process.env.DEBEMAIL ?? 'Brine <root@localhost>',
    Section: 'admin',
    Priority: 'optional',
    'Installed-Size': Number.parseInt(run('du', ['-sk', root]), 10),
    Depends: `libc6 (>= ${glibc}), libgcc-s1, libstdc++6, ${needsAtomic ? 'libatomic1, ' : ''}init-system-helpers`,
    Recommends: 'ca-certificates, openssh-client, python3',
    Conflicts: SALT_PACKAGES,
    Replaces: SALT_PACKAGES,
    Description: `${description}\n The master, the minion and their commands, with their own Node.`,
  };
  write(
    join(root, 'DEBIAN/control'),
    Object.entries(control)
      .map(([field, value]) => `${field}: ${value}\n`)
      .join(''),
  );
  write(join(root, 'DEBIAN/conffiles'), `${ROLES.map(exampleOf).join('\n')}\n`);
  run('chmod', ['-R', 'go-w,a+rX', root]);
  const path = join(output, `brine_${control.Version}_${control.Architecture}.deb`);
  run('dpkg-deb', ['--root-owner-group', '-Zgzip', '-z6', '--build', root, path]);
  return path;
}

function buildRpm(staged, output) {
  const root = join(staged.scratch, 'rpm');
  const { glibc, needsAtomic } = stageInstalled(root, staged);
  move(join(root, 'lib/systemd'), join(root, 'usr/lib/systemd'));
  move(join(root, 'usr/share/zsh/vendor-completions'), join(root, 'usr/share/zsh/site-functions'));
  run('chmod', ['-R', 'go-w,a+rX', root]);
  const libraries = ['libgcc_s.so.1', 'libstdc++.so.6', ...(needsAtomic ? ['libatomic.so.1'] : [])];
  const name = `brine-${PACKAGE_VERSION}-1.${ARCHITECTURES[staged.node.arch].rpm}.rpm`;
  const macros = {
    _topdir: join(staged.scratch, 'rpmbuild'),
    _rpmdir: output,
    _rpmfilename: name,
    staged: root,
    brine_version: PACKAGE_VERSION,
    brine_summary: description,
    python_client: PYTHON_CLIENT,
    libraries: [`glibc >= ${glibc}`, ...libraries.map((library) => `${library}()(64bit)`)].join(', '),
  };
  const defines = Object.entries(macros).map(([macro, value]) => `--define=${macro} ${value}`);
  run('rpmbuild', ['-bb', '--quiet', '--nodeps', ...defines, join(PACKAGING, 'rpm/brine.spec')]);
  return join(output, name);
}

const BUILDERS = { tar: buildTarball, deb: buildDeb, rpm: buildRpm };

main(() => {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      node: { type: 'string', default: process.execPath },
      'allow-end-of-life': { type: 'boolean' },
      formats: { type: 'string', default: 'tar,deb,rpm' },
    },
  });
  const formats = values.formats.split(',');
  if (!formats.every((format) => Object.hasOwn(BUILDERS, format)))
    throw new Error(`--formats takes some of tar,deb,rpm, not '${values.formats}'.`);
  const node = examineNode(values.node, { allowEndOfLife: values['allow-end-of-life'] });
  if (!ARCHITECTURES[node.arch]) throw new Error(`The native addons are for x64 and arm64, not for ${node.arch}.`);
  const output = resolve(positionals[0] ?? join(REPOSITORY, 'dist'));
  const scratch = mkdtempSync(join(tmpdir(), 'brine-package-'));
  try {
    mkdirSync(output, { recursive: true });
    const program = stageProgram(scratch, node);
    const staged = { scratch, program, node, system: stageSystem(scratch, program, node) };
    for (const format of new Set(formats)) console.log(BUILDERS[format](staged, output));
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
});
