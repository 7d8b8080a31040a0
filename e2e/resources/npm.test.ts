import { beforeAll, expect, it } from 'vitest';
import { describeInSandbox } from '../support/sandbox.ts';
import { sls } from '../support/sls.ts';

describeInSandbox('npm', { programs: ['npm'] }, (box) => {
  const [dir, tarball] = ['/srv/project', '/srv/tool.tgz'];

  beforeAll(() =>
    box.sh(`mkdir -p /srv/package ${dir} /srv/site; cd /srv; printf 'offline=true\\nprefix=/opt/global\\n' >/root/.npmrc
      echo '{"name": "@team/tool", "version": "1.2.0"}' >package/package.json; tar czf ${tarball} package
      echo '{"dependencies": {"@team/tool": "file:${tarball}"}}' >site/package.json`),
  );

  it('installs in a project, and bootstraps one', async () => {
    const { applied } = await box.converge(
      sls(['npm.installed', { name: tarball, dir }], ['npm.bootstrap', { name: '/srv/site' }]),
    );
    expect(applied.map(({ changes }) => changes)).toEqual([
      { old: [], new: [tarball] },
      { '/srv/site': 'Bootstrapped' },
    ]);
  });

  it('installs globally, compares ranges, removes, and takes no name for an option', async () => {
    // Only npm can tell which package a tarball holds, so the state runs it every time.
    const results = await box.apply(
      sls(
        ['npm.installed', { name: tarball }],
        ['npm.installed', { name: '@team/tool@^1.1' }],
        ['npm.removed', { name: '@team/tool', dir }],
        ['npm.installed', { name: '--version', dir }],
      ),
      { replan: false },
    );
    expect(results).toMatchObject([
      { result: true, changes: { new: [tarball] } },
      { result: true, comment: "Package(s) '@team/tool@^1.1' satisfied by @team/tool@1.2.0" },
      { result: true, changes: { '@team/tool': 'Removed' } },
      { result: false },
    ]);
    expect(await box.exists(`${dir}/node_modules/@team/tool`)).toBe(false);
  });
});
