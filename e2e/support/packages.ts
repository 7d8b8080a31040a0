import type { Sandbox } from './sandbox.ts';

export const APT_PROGRAMS = ['apt-get', 'apt-ftparchive', 'dpkg-deb', 'gpg', 'gpgv'];
/** Serves /srv/www. It is also a keyserver, which answers every question with /srv/www/pks/lookup. */
export const ORIGIN = 'http://127.0.0.1:8080';

const SERVER = `require('node:http').createServer((request, response) =>
  require('node:fs').readFile('/srv/www' + request.url.split('?')[0], (error, content) =>
    response.writeHead(error ? 404 : 200, { 'Content-Length': content?.length ?? 0 }).end(content))).listen(8080, '127.0.0.1');`;

export interface Deb {
  name: string;
  version: string;
  /** More fields of the control file. */
  control?: Record<string, string>;
  /** By path below the package's root, `DEBIAN/postinst` included. */
  files?: Record<string, string>;
}

/** Leaves apt with none of the real machine's sources, settings or packages but dpkg, and starts the server. */
export async function isolateApt(box: Sandbox): Promise<void> {
  await box.sh(`rm -rf /etc/apt/{sources.list*,apt.conf*,preferences*,keyrings,trusted.gpg*} /var/lib/apt/{lists/*,extended_states}
    rm -f /var/cache/apt/archives/*.deb
    mkdir -p /etc/apt/{sources.list.d,apt.conf.d,preferences.d} /srv/www/pks
    dpkg-query --status dpkg | grep -E '^(Package|Status|Maintainer|Architecture|Version|Description):' >/run/status
    cp /run/status /var/lib/dpkg/status
    rm -rf /var/lib/dpkg/{info,updates,triggers}; mkdir /var/lib/dpkg/{info,updates,triggers}
    echo 1 >/var/lib/dpkg/info/format; touch /var/lib/dpkg/info/dpkg.list`);
  await box.write('/srv/server.cjs', SERVER);
  await box.start('node /srv/server.cjs', ': </dev/tcp/127.0.0.1/8080');
}

/** Makes a signing key, publishes it as /NAME.asc, and gives its fingerprint. */
export function makeKey(box: Sandbox, name: string): Promise<string> {
  return box.sh(`export GNUPGHOME=/run/gnupg; mkdir -p -m 700 $GNUPGHOME
    gpg --quiet --batch --passphrase '' --quick-generate-key ${name}@example.com ed25519 sign never
    gpg --armor --export ${name}@example.com >/srv/www/${name}.asc
    gpg --with-colons --list-keys ${name}@example.com | awk -F: '$1 == "fpr" { print $10 }'`);
}

export async function buildDeb(box: Sandbox, { name, version, control, files }: Deb, path: string): Promise<void> {
  const root = await box.sh('umask 022; folder=$(mktemp -d); chmod 755 $folder; echo $folder');
  const fields = {
    Package: name,
    Version: version,
    Architecture: 'all',
    Maintainer: 'Tests',
    Description: name,
    ...control,
  };
  const text = Object.entries(fields).map(([field, value]) => `${field}: ${value}\n`);
  for (const [file, content] of Object.entries({ 'DEBIAN/control': text.join(''), ...files })) {
    await box.write(`${root}/${file}`, content, content.startsWith('#!') ? '755' : '644');
  }
  await box.sh(`mkdir -p "$(dirname ${path})"; dpkg-deb -Znone --build ${root} ${path}`);
}

/** Adds packages to `deb ORIGIN/ARCHIVE SUITE main`, which the key of the archive's name signs. */
export async function publish(box: Sandbox, archive: string, suite: string, debs: Deb[]): Promise<void> {
  for (const deb of debs) {
    const file = `${deb.name}_${deb.version.replace(':', '.')}_${deb.control?.Architecture ?? 'all'}.deb`;
    await buildDeb(box, deb, `/srv/www/${archive}/pool/${suite}/${file}`);
  }
  await box.sh(`cd /srv/www/${archive}; rm -rf dists/${suite}
    for architecture in $(dpkg --print-architecture) s390x; do
      mkdir -p dists/${suite}/main/binary-$architecture
      apt-ftparchive --arch $architecture packages pool/${suite} >dists/${suite}/main/binary-$architecture/Packages
    done
    apt-ftparchive -o APT::FTPArchive::Release::Suite=${suite} -o APT::FTPArchive::Release::Components=main \\
      ${suite === 'backports' ? '-o APT::FTPArchive::Release::NotAutomatic=yes' : ''} release dists/${suite} |
      GNUPGHOME=/run/gnupg gpg --batch --local-user ${archive}@example.com --clearsign >/run/InRelease
    mv /run/InRelease dists/${suite}`);
}

/** Puts a script before a program on the PATH that notes its arguments. Gives a way to take the notes made so far. */
export async function watchProgram(box: Sandbox, program: string): Promise<() => Promise<string[]>> {
  const [real, log] = [await box.sh(`command -v ${program}`), `/run/${program}.calls`];
  await box.write(`/usr/local/sbin/${program}`, `#!/bin/sh\necho "$*" | head -1 >>${log}\nexec ${real} "$@"\n`, '755');
  return async () => (await box.sh(`touch ${log}; cat ${log}; rm ${log}`)).match(/.+/g) ?? [];
}

export async function buildRpm(box: Sandbox, folder: string, name: string, version: string, more = ''): Promise<void> {
  const header = `Name: ${name}\nVersion: ${version}\nRelease: 1\nSummary: ${name}\nLicense: MIT\nBuildArch: noarch\n${more}`;
  const body = `%description\n${name}\n%install\nmkdir -p %{buildroot}/opt\ntouch %{buildroot}/opt/${name}\n%files\n/opt/${name}\n`;
  await box.write('/run/package.spec', `${header}\n${body}`);
  await box.sh(`rpmbuild -bb --quiet --define '_rpmdir ${folder}' /run/package.spec`);
}
