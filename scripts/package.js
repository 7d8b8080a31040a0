// Builds a tarball and a .deb that carry the Node which runs this script. Usage: package.js [OUTPUT_FOLDER]
import { execFileSync } from 'node:child_process';
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

const REPOSITORY = fileURLToPath(new URL('..', import.meta.url));
const PACKAGING = join(REPOSITORY, 'packaging');
const { version, description, bin } = JSON.parse(readFileSync(join(REPOSITORY, 'package.json'), 'utf8'));
/** Those whose commands, units or Python the package replaces or would be shadowed by. */
const SALT_PACKAGES = 'salt-common, salt-master, salt-minion, salt-api, salt-proxy, salt-ssh, salt-syndic';

const run = (program, args, cwd) =>
  execFileSync(program, args, { cwd, encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] }).trim();

function write(path, text, mode = 0o644) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text, { mode });
}

function link(target, path) {
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(target, path);
}

function addNode(folder) {
  const shared = Object.entries(process.config.variables).filter(
    ([name, on]) => /^node_shared/.test(name) && on === true,
  );
  if (process.platform !== 'linux' || shared.length > 0) {
    throw new Error(`${process.execPath} cannot be carried: use a self-contained Node for Linux, as from nodejs.org`);
  }
  const prefix = dirname(dirname(process.execPath));
  const licence = ['LICENSE', 'share/doc/nodejs/LICENSE'].map((path) => join(prefix, path)).find(existsSync);
  if (!licence) throw new Error(`Node's LICENSE is not below ${prefix}, and must go with it`);
  cpSync(process.execPath, join(folder, 'node/node'));
  cpSync(licence, join(folder, 'node/LICENSE'));
}

/** What `npm install` would install, and Node. */
function stageProgram(scratch) {
  const packed = run('npm', ['pack', '--silent', '--ignore-scripts', '--pack-destination', scratch], REPOSITORY);
  run('tar', ['-xzf', packed.split('\n').at(-1), '--no-same-owner'], scratch);
  const folder = join(scratch, 'package');
  for (const [parent, own] of [
    ['zeromq/build', /^(linux|manifest\.json)$/],
    ['zeromq/build/linux', new RegExp(`^${process.arch}$`)],
    ['@photostructure/sqlite/prebuilds', new RegExp(`^linux-${process.arch}$`)],
  ]) {
    const path = join(folder, 'node_modules', parent);
    for (const name of readdirSync(path)) if (!own.test(name)) rmSync(join(path, name), { recursive: true });
  }
  run(process.execPath, [join(REPOSITORY, 'scripts/types.js'), join(folder, 'dist/types')]);
  addNode(folder);
  return folder;
}

/** Lays out, below `root`, the files that belong to the system. */
function stageSystemFiles(root, program) {
  const at = (path) => join(root, path);
  for (const unit of readdirSync(join(PACKAGING, 'systemd'))) {
    if (unit.replace(/@?\.service$/, '') in bin)
      cpSync(join(PACKAGING, 'systemd', unit), at(`lib/systemd/system/${unit}`));
  }
  const script = (shell) => `${run(process.execPath, [join(program, bin.brine), 'completion', shell])}\n`;
  write(at('usr/share/bash-completion/completions/brine'), script('bash'));
  for (const name of Object.keys(bin))
    if (name !== 'brine') link('brine', at(`usr/share/bash-completion/completions/${name}`));
  write(at('usr/share/zsh/vendor-completions/_brine'), script('zsh'));
  for (const name of ['README.md', 'CHANGELOG.md', 'docs'])
    cpSync(join(REPOSITORY, name), at(`usr/share/doc/brine/${name}`), { recursive: true });
  cpSync(join(PACKAGING, 'swap'), at('usr/share/brine/swap'), { recursive: true });
  // Not /etc/salt/master and minion: dpkg would stop a swap to ask about the operator's own.
  return ['master', 'minion'].map((role) => {
    const path = `/etc/salt/${role}.d/00-brine.conf`;
    cpSync(join(PACKAGING, 'examples', `${role}.conf`), at(path));
    return path;
  });
}

function buildTarball(scratch, program, output) {
  const name = `brine-${version}-linux-${process.arch}`;
  const root = join(scratch, name);
  cpSync(program, root, { recursive: true });
  for (const [command, entry] of Object.entries(bin)) {
    const script = `#!/bin/sh\nself=$(readlink -f "$0")\nexec "\${self%/bin/*}/node/node" "\${self%/bin/*}/${entry}" "$@"\n`;
    write(join(root, 'bin', command), script, 0o755);
  }
  stageSystemFiles(join(root, 'system'), program);
  const path = join(output, `${name}.tar.gz`);
  run('tar', ['-czf', path, '--owner=0', '--group=0', '--mode=go-w,a+rX', '--sort=name', name], scratch);
  return path;
}

function buildDeb(scratch, program, output) {
  const root = join(scratch, 'deb');
  const conffiles = stageSystemFiles(root, program);
  const files = join(root, 'usr/lib/brine/files');
  mkdirSync(dirname(files), { recursive: true });
  renameSync(program, files);
  for (const [command, entry] of Object.entries(bin)) {
    const text = readFileSync(join(files, entry), 'utf8').replace(/^#!.*/, '#!/usr/lib/brine/current/node/node');
    rmSync(join(files, entry));
    write(join(files, entry), text, 0o755);
    link(`../lib/brine/current/${entry}`, join(root, 'usr/bin', command));
  }
  for (const name of ['postinst', 'prerm', 'postrm'])
    cpSync(join(PACKAGING, 'debian', name), join(root, 'DEBIAN', name));
  cpSync(join(PACKAGING, 'debian/restart-minion'), join(root, 'usr/lib/brine/restart-minion'));
  const architecture = run('dpkg', ['--print-architecture']);
  const control = {
    Package: 'brine',
    Version: version.replace('-', '~'),
    Architecture: architecture,
    Maintainer: process.env.DEBEMAIL ?? 'Brine <root@localhost>',
    Section: 'admin',
    Priority: 'optional',
    'Installed-Size': Number.parseInt(run('du', ['-sk', root]), 10),
    // Node and the native addons are known to run with this machine's C library, and no older.
    Depends: `libc6 (>= ${process.report.getReport().header.glibcVersionRuntime}), libgcc-s1, libstdc++6, init-system-helpers`,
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
  write(join(root, 'DEBIAN/conffiles'), `${conffiles.join('\n')}\n`);
  run('chmod', ['-R', 'go-w,a+rX', root]);
  const path = join(output, `brine_${control.Version}_${architecture}.deb`);
  run('dpkg-deb', ['--root-owner-group', '-Zgzip', '-z6', '--build', root, path]);
  return path;
}

const output = resolve(process.argv[2] ?? join(REPOSITORY, 'dist'));
const scratch = mkdtempSync(join(tmpdir(), 'brine-package-'));
try {
  mkdirSync(output, { recursive: true });
  const program = stageProgram(scratch);
  console.log(buildTarball(scratch, program, output));
  console.log(buildDeb(scratch, program, output));
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
