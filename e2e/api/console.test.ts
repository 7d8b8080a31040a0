// The console in headless Chromium, against real fleets.
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { ApiFleet, EVERYTHING } from '../support/api.ts';
import { launchChromium } from '../support/browser.ts';
import { ConsoleUser } from '../support/console.ts';
import { Fleet } from '../support/fleet.ts';
import { describeNeeding } from '../support/sandbox.ts';

const MARKUP = '<img src=x onerror=alert(1)><b>bold</b>';
const SECRET = 'c0rrect-h0rse-battery';
const FILES = {
  'pillar/top.sls': "base: {'*': [app], 'G@role:db': [db]}",
  'pillar/app.sls': `db_password: ${SECRET}\nteam: platform`,
  'pillar/db.sls': 'root_password: 0nly-for-the-database',
  'states/top.sls': "base: {'*': [app], 'mail*': [mail]}",
  'states/app.sls': `
conf:
  file.managed:
    - name: @ROOT@/out/{{ grains.id }}.conf
    - contents: ['workers 8', 'password {{ pillar.db_password }}']
{% if grains.id == 'db1' %}
schema: test.fail_without_changes
{% endif %}`,
};
const USERS = {
  admin: EVERYTHING,
  grace: EVERYTHING,
  deploy: [{ 'web*': ['test.ping', { 'test.echo': { args: ['hello'] } }] }],
};

describeNeeding('the console', { programs: ['chromium'] }, () => {
  let browser: Browser;
  beforeAll(async () => {
    browser = await launchChromium();
  });
  afterAll(() => browser?.close());

  /** web1 and web2 have drifted alike, and db1 fails. */
  async function driftedFleet(master = {}) {
    const api = await ApiFleet.create({ users: USERS, files: FILES, master, rest: { root_prefix: '/salt' } });
    const { fleet } = api;
    await api.startAll();
    fleet.startMinion('web1', { grains: { role: 'web', note: MARKUP } });
    fleet.startMinion('web2', { grains: { role: 'web' }, schedule: { nightly: { function: 'test.ping', days: 1 } } });
    fleet.startMinion('db1', { grains: { role: 'db' } });
    await fleet.waitForUp(['db1', 'web1', 'web2']);
    await fleet.salt('*', 'state.apply');
    for (const id of ['web1', 'web2']) fleet.write({ [`out/${id}.conf`]: `workers ${MARKUP}\npassword ${SECRET}\n` });
    await fleet.salt('*', 'state.apply', 'test=True');
    async function signedIn(name: string) {
      const user = await ConsoleUser.open(browser, `${api.url}/salt/console`);
      await user.signIn(name);
      await user.sees('Needs a person');
      return user;
    }
    return { api, fleet, signedIn };
  }

  test('shows the fleet, runs jobs, and keeps a restricted user to their rules', { timeout: 300_000 }, async () => {
    const { api, fleet, signedIn } = await driftedFleet();
    const user = await ConsoleUser.open(browser, `${api.url}/salt/console/#/minions?status=failed`);
    const { page } = user;
    await user.signIn('admin', 'wrong');
    await user.sees('Could not authenticate');
    await user.checkAccessibility();
    await user.field('Password').clear();
    await user.signIn('admin');
    await user.lists(['db1']);
    expect(await page.evaluate('[document.cookie, localStorage.length, sessionStorage.length]')).toEqual(['', 0, 0]);

    await user.link('Overview');
    await user.sees(/Online 3 .*Offline 0 .*Failed 1 .*Drifted 2 .*2 jobs 2 with a failure/);
    await user.checkAccessibility();
    await user.link(/^Drifted 2/);
    await user.lists(['web1', 'web2']);

    await user.link('All');
    await user.field('Add a column').selectOption('note');
    await user.sees(MARKUP);
    await user.link('Minion');
    await user.lists(['web2', 'web1', 'db1']);
    await page.keyboard.press('/');
    await page.keyboard.type('bold');
    await user.lists(['web1']);
    await user.field('Search').fill('nothing');
    await user.sees('No minion fits');
    await user.link('show all minions');
    await user.field('Target').fill('G@role:web and');
    await user.sees('That did not work');
    await user.field('Target').fill('G@role:web');
    await user.lists(['web1', 'web2']);
    await user.field('Select web1').check();
    await user.press('Select all 2');
    await user.sees('2 selected');
    await user.checkAccessibility();

    await user.link('Run…');
    await user.sees('2 minions, 2 online');
    await user.field('Function').fill('cmd.run');
    await expect.poll(() => page.locator('datalist option[value="cmd.run_all"]').count()).toBe(1);
    await user.field('cmd').fill(`A=1; echo '${MARKUP}: # $A'; cat ${fleet.path('out/db1.conf')}`);
    await user.checkAccessibility();
    await user.press('Run');
    await user.sees('Run cmd.run on 2 minions?');
    await user.checkAccessibility();
    await user.inDialog('Run');
    await user.sees(`Succeeded 2 minions web1 web2 ${MARKUP}: # $A workers 8 password **********`);
    expect(await page.locator('main img, main b').count()).toBe(0);
    await user.link('Run again…');
    expect(await user.field('cmd').inputValue()).toContain(`A=1; echo '${MARKUP}: # $A'`);

    await user.go('run?tgt=*&fun=state.apply');
    await user.press('Dry run');
    await user.sees(/1 failed 2 succeeded .*Failed 1 minion .*db1 .*schema .*Succeeded 1 minion/);
    await page
      .getByText(/^Time of/)
      .first()
      .click();
    const bars = page.getByRole('list', { name: 'The time of each state' }).getByRole('listitem');
    await expect.poll(() => bars.count()).toBe(2);
    await user.checkAccessibility();
    expect(fleet.read('out/web1.conf')).toContain(MARKUP);

    await user.link('Jobs');
    await user.field('Function').fill('cmd.*');
    await user.sees(/Started cmd\.run .* 2 succeeded admin [\w ]*$/);
    await user.go(`jobs?path=${fleet.path('out/db1.conf')}&status=failed`);
    await user.lists(['state.apply']);
    await user.checkAccessibility();

    await user.go('minions/web2');
    await user.sees(`-workers ${MARKUP} +workers 8 password **********`);
    await user.checkAccessibility();
    await user.link('Grains');
    await user.field('Search').fill('role');
    await user.sees('role web');
    for (const [tab, wanted] of [
      ['Changes', /Changed file\.managed conf .*New file/],
      ['Pillar', 'db_password ********** team platform'],
      ['Top files', /Matches \* app base \S*top\.sls:1 No match mail\* .*No match G@role:db/],
      ['Schedule', /nightly:function test\.ping/],
      ['Lock', 'Not locked'],
    ]) {
      await user.link(tab);
      await user.sees(wanted);
      expect(await user.text()).not.toContain(SECRET);
    }
    await user.press('Lock');
    await user.field('Reason').fill('Failover drill');
    await user.inDialog('Lock');
    await user.sees(/user admin .*Failover drill|Failover drill .*user admin/);
    await user.confirm('Unlock');
    await user.sees('Not locked');
    await user.go('minions/db1?tab=changes');
    await user.sees('New file');
    // Its dry runs failed too, but are no part of what happened to it.
    expect(await page.getByRole('link', { name: 'state.apply' }).count()).toBe(1);
    await user.go('minions/nobody');
    await user.sees('No accepted minion has this id');

    const deploy = await signedIn('deploy');
    await deploy.sees(/Online 2 .*Failed 0 .*Drifted 0 .*No jobs yet/);
    await deploy.link('Minions');
    await deploy.lists(['web1', 'web2']);
    for (const path of ['minions/db1', 'minions/web1?tab=pillar', 'minions/web1?tab=top', 'keys']) {
      await deploy.go('events');
      await deploy.sees('No events yet');
      await deploy.go(path);
      await deploy.sees('Your rules do not allow this');
    }
    await deploy.checkAccessibility();
    await deploy.go('run?tgt=*&fun=test.echo');
    await deploy.sees('minions that your rules do not cover');
    await deploy.field('text').fill('hello');
    await deploy.confirm('Run');
    await deploy.sees('external_auth does not let deploy run test.echo on these minions');
    await deploy.inDialog('Cancel');
    await deploy.field('Target').fill('web1');
    await deploy.press('Run');
    await deploy.sees(/by deploy.* web1 hello/);
    await deploy.press('Sign out');
    await deploy.sees('Sign in');
  });

  test('takes drift through a plan, an approval, a rollout and an undo', { timeout: 300_000 }, async () => {
    const { fleet, signedIn } = await driftedFleet({ plan_approval: true });
    const user = await signedIn('admin');
    await user.link('Plans');
    await user.sees('No plans');
    await user.link('Drift');
    await user.sees(/1 failed 2 drifted .*Fails test\.fail_without_changes schema .*Differs file\.managed conf/);
    await user.checkAccessibility();
    await user.press('Make a plan');
    await user.page.getByRole('dialog').getByLabel('Target').fill('web*');
    await user.inDialog('Plan');
    await user.sees(/Needs approval 2 changes on 2 minions.*\+workers 8/);
    await user.confirm('Approve');
    await user.sees('another user must approve it');
    await user.inDialog('Cancel');
    await user.checkAccessibility();

    const grace = await signedIn('grace');
    await grace.link(/web\*, by admin, to approve/);
    await grace.confirm('Approve');
    await grace.press('Apply');
    await grace.page.getByText('Batch and waves').click();
    await grace.field('Waves').fill('1');
    await grace.field('Pause after each wave').check();
    await grace.inDialog('Apply');
    await grace.sees(/1 under way 1 succeeded .*Paused/);
    await grace.checkAccessibility();
    expect(fleet.read('out/web2.conf')).toContain(MARKUP);
    await user.link('Overview');
    await user.sees('Paused state.apply_plan');
    await grace.confirm('Resume');
    await grace.sees(/2 succeeded Finished .*Ended/);
    expect(fleet.read('out/web2.conf')).toContain('workers 8');
    await user.link('Plans');
    await user.sees('Applied web* highstate admin');
    await user.checkAccessibility();

    await grace.link('Undo…');
    await grace.page.getByText('Batch and waves').click();
    await grace.field('Batch').fill('1');
    await grace.press('Dry run');
    await grace.sees(/2 succeeded Finished .*Would change/);
    expect(fleet.read('out/web2.conf')).toContain('workers 8');
    await grace.link('Run for real…');
    expect(await grace.field('Batch').inputValue()).toBe('1');
    await grace.confirm('Run');
    await grace.sees(/state\.undo .*by grace.* 2 succeeded/);
    expect(fleet.read('out/web2.conf')).toContain(MARKUP);

    for (const [command, ending] of [
      ['false', 'Halted'],
      [fleet.gate('slow'), 'Running'],
    ]) {
      await user.go('run?tgt=web*&fun=cmd.run');
      await user.field('cmd').fill(command);
      await user.page.getByText('Batch and waves').click();
      await user.field('Waves').fill('1');
      await user.confirm('Run');
      await user.sees(new RegExp(`Rollout .*${ending} Wave 1 of 2`));
    }
    await fleet.waitForStart('slow');
    await user.link('Run again…');
    expect(await user.field('Waves').inputValue()).toBe('1');
    await user.page.goBack();
    await user.confirm('Pause');
    await user.sees('Paused');
    await user.confirm('Abort');
    await user.sees('Halted');
    await user.confirm('Kill');
    await user.sees('1 failed 1 not reached Finished');
    await user.link('Overview');
    await user.sees(/Needs a person Halted cmd\.run: [^:]*(?!.*Halted)/);
    expect(fleet.read('master/var/log/salt/api')).toMatch(/admin POST \/salt\/jobs\/\d+\/kill 200/);
  });

  test('opens once by a link, manages keys, and outlasts a restart of the master', { timeout: 300_000 }, async () => {
    const fleet = await Fleet.start({ master: { auto_accept: false }, files: FILES });
    const server = fleet.spawn(['brine', 'console'], { env: { SUDO_USER: 'ann' } });
    await expect.poll(() => server.stdout).toContain('Ctrl-C');
    try {
      const [link] = /http:\S+/.exec(server.stdout);
      const user = await ConsoleUser.open(browser, link);
      await user.sees('Nothing is waiting');
      expect(user.page.url()).toBe(`${user.base}#/`);
      const [cookie] = await user.page.context().cookies();
      expect(cookie).toMatchObject({ httpOnly: true, sameSite: 'Strict', path: `/${link.split('/')[3]}` });
      const second = await ConsoleUser.open(browser, link);
      await second.sees('This link has been used');
      await second.go('minions');
      await second.sees('opens with a link that works once');

      await second.page.close();
      fleet.startMinion('web1', { grains: { role: 'web' }, acceptance_wait_time: 1 });
      fleet.startMinion('stranger', {});
      await user.link(/2 keys to accept or reject/);
      const row = (id: string) => user.page.getByRole('row', { name: id });
      await row('stranger').getByRole('button', { name: 'Reject' }).click();
      await user.inDialog('Reject');
      await user.lists(['web1']);
      await user.checkAccessibility();
      await user.press('Accept');
      const { minions_pre } = await fleet.json('salt-key', '-f', 'web1');
      expect(await user.page.getByRole('dialog').innerText()).toContain(minions_pre.web1);
      await user.inDialog('Accept');
      await user.link('Rejected 1');
      await fleet.minions.stranger.kill();
      await user.lists(['stranger']);
      await user.confirm('Delete');
      await user.sees('No such keys');
      await user.confirm('Invite a minion', 'Invite');
      await user.sees(/brine join '127\.0\.0\.1:\d+' \w{64} \w{40}/);
      const [invite] = /\b\w{40}\b/.exec(await user.text());
      fleet.startMinion('web2', { invite });
      await fleet.waitForUp(['web1', 'web2']);
      await user.go('jobs?function=wheel.key.invite');
      await user.link('wheel.key.invite');
      await user.sees('**********');
      expect(await user.text()).not.toContain(invite);

      await fleet.minions.web1.kill('SIGTERM');
      fleet.startMinion('web1', { grains: { role: 'db' } });
      await user.link('Overview');
      await user.link(/1 minion with grains to approve/);
      await user.press('Review grains');
      await user.sees('role web db');
      await user.inDialog('Approve');
      await user.sees('No such keys');
      await fleet.waitForUp(['web1', 'web2']);
      expect(await fleet.salt('web1', 'pillar.items')).toMatchObject({ web1: { root_password: expect.any(String) } });

      // As a list, this id would stand for web1.
      fleet.startMinion('x,web1', { acceptance_wait_time: 1 });
      await user.go('keys?status=pending');
      await user.confirm('Accept');
      await user.sees('No such keys');
      await user.go('minions/x,web1');
      await user.link('Run…');
      await user.sees(/Matches 1 minion, \d online x,web1$/);

      const events = await user.page.context().newPage();
      await events.goto(`${user.base}#/events?tag=ret/web1`);
      await events.getByText('Live').waitFor();
      await user.go('run?tgt=web1&fun=cmd.run');
      fleet.write({ 'out/secret': SECRET });
      const talk = `until test -e ${fleet.path('out/seen')}; do echo "so far $(cat ${fleet.path('out/secret')})"; sleep 0.2; done`;
      await user.field('cmd').fill(`${talk}; ${fleet.gate('job')}; echo the end`);
      await user.press('Run');
      await user.sees('Live web1 so far **********');
      const hide = (value: boolean) =>
        user.page.evaluate(`Object.defineProperty(document, 'hidden', { value: ${value}, configurable: true });
          document.dispatchEvent(new Event('visibilitychange'))`);
      const ended = user.page.waitForEvent('requestfailed', (request) => request.url().endsWith('/progress'));
      await hide(true);
      await ended;
      await hide(false);
      await user.sees('Live web1 so far');
      fleet.write({ 'out/seen': '' });
      await fleet.waitForStart('job');
      await fleet.master.kill();
      await user.sees(/The master is out of reach.*by sudo_ann.*1 under way/);
      await events.getByText('The stream has ended').waitFor();
      await fleet.startMaster();
      await events.getByText('Live', { exact: true }).waitFor();
      fleet.release('job');
      await user.sees(/^(?!.*out of reach).*1 succeeded Finished.*\* the end$/);
      await fleet.salt('web2', 'test.ping');
      await fleet.salt('web1', 'test.ping');
      await events.getByText('test.ping').waitFor();
      expect(await events.locator('main').innerText()).not.toContain('web2');
      user.page = events;
      await events.getByText('test.ping').click();
      await user.checkAccessibility();

      // A master that hangs gives no error.
      fleet.master.child.kill('SIGSTOP');
      await user.sees('The master is out of reach').finally(() => fleet.master.child.kill('SIGCONT'));
      await user.sees(/^(?!.*out of reach)/);

      const headers = { Cookie: `${cookie.name}=${cookie.value}` };
      const stream = await fetch(new URL('../events', user.base), { headers });
      expect(stream.status).toBe(200);
      await user.press('Sign out');
      await user.sees('opens with a link that works once');
      await stream.text();
    } finally {
      await server.kill('SIGTERM');
    }
  });
});
