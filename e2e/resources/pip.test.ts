import { beforeAll, expect, it } from 'vitest';
import { describeInSandbox } from '../support/sandbox.ts';
import { sls } from '../support/sls.ts';

const MAKE_WHEELS = `import zipfile
for name, version in [('my_lib', '1.0'), ('my_lib', '2.0'), ('tool', '1.0'), ('extra', '1.0')]:
    with zipfile.ZipFile(f'/srv/wheels/{name}-{version}-py3-none-any.whl', 'w') as wheel:
        info = f'{name}-{version}.dist-info'
        wheel.writestr(f'{name}.py', f'version = "{version}"')
        wheel.writestr(f'{info}/METADATA', f'Metadata-Version: 2.1\\nName: {name}\\nVersion: {version}\\n')
        wheel.writestr(f'{info}/WHEEL', 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n')
        wheel.writestr(f'{info}/RECORD', f'{name}.py,,\\n{info}/METADATA,,\\n{info}/WHEEL,,\\n{info}/RECORD,,\\n')`;

describeInSandbox('pip and virtualenv', { programs: ['/usr/bin/python3', 'virtualenv'] }, (box) => {
  const bin_env = "/home/app/it's env";
  const env_vars = { PIP_NO_INDEX: '1', PIP_FIND_LINKS: '/srv/wheels' };
  const place = { bin_env, user: 'app', env_vars };

  beforeAll(async () => {
    await box.write('/srv/wheels/make.py', MAKE_WHEELS);
    await box.write('/srv/salt/app/requirements.txt', '-r ../base.txt\r\ntool\r\n', '600');
    await box.write('/srv/salt/base.txt', 'my-lib<2\n', '600');
    await box.sh('/usr/bin/python3 /srv/wheels/make.py; useradd -m app');
  });

  it('makes an environment with its requirements, as its user', async () => {
    const managed = { name: bin_env, user: 'app', env_vars, requirements: 'salt://app/requirements.txt' };
    // Only pip can tell whether the requirements are met, so the state runs it every time.
    const twice = sls(['virtualenv.managed', managed], ['virtualenv.managed', managed]);
    const [made, again] = await box.apply(twice, { replan: false });
    expect(made).toMatchObject({
      result: true,
      changes: {
        new: expect.stringContaining('Python 3'),
        packages: { new: [expect.stringMatching(/my.lib==1.0/), 'tool==1.0'] },
      },
    });
    expect([again?.result, again?.changes]).toEqual([true, {}]);
    expect(await box.sh(`stat -c %U "${bin_env}"/lib/*/site-packages/tool.py`)).toBe('app');
  });

  it('installs by range and from a wheel, and removes', async () => {
    const { applied } = await box.converge(
      sls(
        [
          'pip.installed',
          { name: 'libraries', pkgs: ['My.Lib >= 1.5, < 3', '/srv/wheels/extra-1.0-py3-none-any.whl'], ...place },
        ],
        ['pip.removed', { name: 'tool', ...place }],
      ),
    );
    expect(applied.map(({ changes }) => Object.entries(changes).join(' '))).toEqual([
      expect.stringMatching(/^extra==1.0,Installed my.lib==2.0,Installed$/),
      'tool,Removed',
    ]);
  });

  it('takes no name for an option', async () => {
    const [result] = await box.apply(['pip.installed', { name: '--help', ...place }]);
    expect(result).toMatchObject({ result: false, comment: expect.stringContaining('Invalid requirement') });
  });

  it('makes an environment with venv, and expects packages in one that is yet to be made', async () => {
    const managed = [
      'virtualenv.managed',
      { name: '/opt/env', venv_bin: '/usr/bin/python3 -m venv --without-pip' },
    ] as const;
    const [, predicted] = await box.apply(sls(managed, ['pip.installed', { name: 'tool', bin_env: '/opt/env' }]), {
      test: true,
    });
    expect(predicted?.result).toBeNull();
    await box.converge(managed);
  });
});
