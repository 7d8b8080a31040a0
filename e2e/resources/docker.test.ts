import { beforeAll, expect, it } from 'vitest';
import { describeInSandbox } from '../support/sandbox.ts';

const container = (args: object = {}) =>
  [
    'docker_container.running',
    { name: 'web', image: 'app:1', command: 'sleep 1000', shutdown_timeout: 0, ...args },
  ] as const;

/** A command that prints the daemon's own answer. */
const ask = (path: string) =>
  `node -e "http.get({ socketPath: '/run/docker.sock', path: '${path}' }, (answer) => answer.pipe(process.stdout))"`;

const SETTINGS = {
  environment: [{ MODE: 'live' }, 'COUNT=2'],
  labels: ['public', { tier: 1 }],
  binds: '/srv/site:/site:ro,data:/data',
  port_bindings: ['127.0.0.1:8080:80', '5300-5301:53-54/udp'],
  restart_policy: 'on-failure:3',
  cap_drop: ['NET_RAW'],
  extra_hosts: { db: '192.0.2.7' },
  hostname: 'front',
  log_opt: { 'max-size': '1m' },
  mem_limit: '64M',
  tmpfs: { '/scratch': 'size=1m' },
  workdir: '/site/',
  healthcheck: { test: 'true', retries: 2 },
};

describeInSandbox('Docker', { system: 'services', systemd: true }, (box) => {
  const inspect = async (name = 'web') => JSON.parse(await box.sh(ask(`/containers/${name}/json`)));
  const probe =
    'ls /var/lib/docker/containers /var/lib/docker/volumes /var/lib/docker/image/vfs/imagedb/content/sha256; ip -br link';

  beforeAll(async () => {
    await box.write('/etc/docker/daemon.json', '{"storage-driver": "vfs", "iptables": false, "ip6tables": false}');
    await box.sh(`mkdir -p /srv/site /srv/image/bin && cp /bin/busybox /srv/image/bin
      for name in sh sleep true echo ls; do ln -s busybox /srv/image/bin/$name; done
      tar -C /srv/image -cf /srv/salt/base.tar .`);
    await box.write('/srv/app/Dockerfile', 'FROM base\nENV MODE=test KEPT=1\nLABEL maker=us\nEXPOSE 81\nCOPY . /app\n');
    await box.write('/srv/app/.dockerignore', '**/*.key\n');
    await box.write('/srv/app/deep/private.key', '');
    await box.write('/srv/app/deep/page', '');
  });

  it('predicts a change while the daemon is not running, and fails for real', async () => {
    expect(await box.apply(container(), { test: true })).toMatchObject([{ result: null }]);
    expect(await box.apply(container())).toMatchObject([
      { result: false, comment: expect.stringContaining('not running') },
    ]);
    await box.sh('systemctl start docker');
  });

  it('builds an image, makes a volume and runs a container, and then leaves them alone', async () => {
    await box.call('docker.import', 'salt://base.tar', 'base');
    const settings = Object.entries({ ...container()[1], ...SETTINGS }).map(([key, value]) => ({ [key]: value }));
    await box.converge(
      `app: {docker_image.present: [{tag: 1}, {build: /srv/app}]}\ndata: docker_volume.present\nweb: {docker_container.running: ${JSON.stringify(settings)}}`,
      { probe },
    );
    const { Config, HostConfig, State } = await inspect();
    expect(State.Running).toBe(true);
    expect(Config.Env).toEqual(expect.arrayContaining(['MODE=live', 'COUNT=2', 'KEPT=1']));
    expect(HostConfig.PortBindings['54/udp']).toEqual([{ HostIp: '', HostPort: '5301' }]);
    expect(await box.call('docker.run', 'web', 'ls /app/deep')).toBe('page');
  });

  it('makes an image of what a container has changed, and prunes the one that lost its tag', async () => {
    await box.call('docker.run', 'web', 'echo x >/note');
    expect(await box.call('docker.diff', 'web')).toMatchObject({ Added: expect.arrayContaining(['/note']) });
    const { Id } = await box.call('docker.commit', 'web', 'saved', 'message=first');
    await box.call('docker.commit', 'web', 'saved', 'message=second');
    expect((await box.call('docker.history', 'saved')).at(-1)).toMatchObject({ Comment: 'second' });
    expect(Object.keys(await box.call('docker.dangling', 'prune=True'))).toEqual([Id.slice(7, 19)]);
    await box.call('docker.rmi', 'saved');
    expect(await box.call('docker.dangling')).toEqual([]);
  });

  it('replaces a container that has lost an argument, and keeps it if Docker refuses the new one', async () => {
    const { Id } = await inspect();
    expect(await box.apply(container({ ...SETTINGS, log_driver: 'nonesuch' }))).toMatchObject([{ result: false }]);
    expect(await box.apply(container({ ...SETTINGS, cap_dorp: 'ALL' }))).toMatchObject([{ result: false }]);
    expect(await inspect()).toMatchObject({ Id, State: { Running: true } });
    const [{ changes }] = await box.apply(container({ ...SETTINGS, log_opt: null, cap_drop: null }));
    expect(Object.keys(changes.container.HostConfig).sort()).toEqual(['CapDrop', 'LogConfig']);
    expect(changes.container_id).toEqual({ removed: [Id], added: (await inspect()).Id });
  });

  it('moves a container between networks, and keeps it in one that is replaced', async () => {
    const network = (args: object) =>
      ['docker_network.present', { name: 'back', subnet: '10.9.0.0/24', ...args }] as const;
    await box.apply(network({}));
    await box.apply(container());
    const { Id } = await inspect();
    const joined = container({ networks: [{ back: [{ aliases: ['www'] }, { ipv4_address: '10.9.0.9' }] }] });
    expect(await box.apply(joined)).toMatchObject([{ result: true }]);
    expect(await box.apply(network({ gateway: '192.0.2.1' }))).toMatchObject([{ result: false }]);
    expect(await box.apply(network({ internal: true }))).toMatchObject([
      { changes: { recreated: true, reconnected: ['web'] } },
    ]);
    const after = await inspect();
    expect(after.Id).toBe(Id);
    expect(Object.keys(after.NetworkSettings.Networks)).toEqual(['back']);
    expect(after.NetworkSettings.Networks.back).toMatchObject({
      IPAddress: '10.9.0.9',
      Aliases: expect.arrayContaining(['www']),
    });
  });

  it('replaces or signals a container under a watch, and runs one once', async () => {
    const results = await box.apply(
      `
edit: test.succeed_with_changes
web: {docker_container.running: [{image: 'app:1'}, {command: sleep 1000}, {shutdown_timeout: 0}, {watch: [edit]}]}
hup: {docker_container.running: [{name: web}, {image: 'app:1'}, {command: sleep 1000}, {watch_action: SIGHUP}, {watch: [edit]}]}
once: {docker_container.run: [{image: base}, {command: 'sh -c "echo hello; exit 3"'}, {auto_remove: true}]}`,
      { replan: false },
    );
    expect(results.slice(1)).toMatchObject([
      { result: true, changes: { forced_update: true } },
      { result: true, changes: { signal: 'SIGHUP' } },
      { result: false, changes: { ExitCode: 3, Logs: 'hello\n' } },
    ]);
    expect(await box.call('docker.list_containers', 'all=True')).toEqual(['web']);
  });

  it('loads an image, and pulls one with the credentials of the pillar', async () => {
    await box.sh(`${ask('/images/base/get')} >/srv/salt/saved.tar`);
    expect(
      await box.apply(['docker_image.present', { name: 'copy', tag: 'a', load: 'salt://saved.tar' }]),
    ).toMatchObject([{ result: true, changes: { Image: 'copy:a' } }]);
    // A registry that has the saved image, whose archive is laid out as registries serve it.
    await box.write(
      '/srv/registry.cjs',
      `const read = (path) => require('fs').readFileSync('/srv/oci/' + path);
      const { digest, mediaType } = JSON.parse(read('index.json')).manifests[0];
      require('http').createServer(({ url, headers }, response) => {
        if (headers.authorization !== 'Basic ' + btoa('ann:sesame')) return response.writeHead(401, { 'www-authenticate': 'Basic realm="r"' }).end();
        const body = read('blobs/sha256/' + (/sha256:/.test(url) ? url : digest).split(':')[1]);
        response.writeHead(200, { 'content-type': mediaType, 'content-length': body.length }).end(body);
      }).listen(5000, '127.0.0.1');`,
    );
    await box.sh('mkdir /srv/oci && tar -C /srv/oci -xf /srv/salt/saved.tar');
    await box.start('node /srv/registry.cjs', ': </dev/tcp/127.0.0.1/5000');
    const pulled = ['docker_image.present', { name: '127.0.0.1:5000/base' }] as const;
    expect(await box.apply(pulled)).toMatchObject([{ result: false }]);
    await box.write('/srv/pillar/top.sls', "base: {'*': [hub]}");
    await box.write(
      '/srv/pillar/hub.sls',
      "docker-registries: {'http://127.0.0.1:5000/v2/': {username: ann, password: sesame}}",
    );
    expect(await box.apply(pulled)).toMatchObject([
      { result: true, changes: { Status: expect.stringContaining('base:latest') } },
    ]);
  });

  it('stops and removes everything', async () => {
    await box.converge(
      `
stop: {docker_container.stopped: [{name: web}, {shutdown_timeout: 0}, {error_on_absent: false}]}
web: docker_container.absent
back: docker_network.absent
data: docker_volume.absent
app: {docker_image.absent: [{images: ['app:1', 'copy:a']}]}`,
      { probe },
    );
    expect(await box.call('docker.list_tags')).toEqual(['127.0.0.1:5000/base:latest', 'base:latest']);
  });
});
