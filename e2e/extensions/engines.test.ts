import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Fleet } from '../support/fleet.ts';
import { describeNeeding } from '../support/sandbox.ts';

const ON_MASTER = `import os
import salt.client
import salt.utils.event

def start(out):
    bus = salt.utils.event.get_master_event(__opts__, __opts__["sock_dir"], listen=True)
    with open(out, "a", buffering=1) as notes:
        print("pid", os.getpid(), file=notes)
        for event in bus.iter_events("site/"):
            if event["data"].get("crash"):
                raise ValueError("as asked")
            echoed = salt.client.LocalClient().cmd(event["id"], "test.echo", [event["data"]["word"]])
            print(echoed, __runners__["manage.up"](), __salt__["test.ping"](), file=notes)
`;
const ON_MINION = `import os, time

def start(word):
    with open("@ROOT@/out/pid", "w") as pid:
        pid.write(str(os.getpid()))
    __salt__["state.single"]("test.nop", "x")
    __salt__["event.send"]("site/up", {"word": word + __pillar__["ending"]})
    time.sleep(3600)
`;

describeNeeding('engines', { programs: ['python3'] }, () => {
  test('run on master and minion, are started again when they fail, and end with the daemon', async () => {
    const pillar = { 'pillar/top.sls': "base: {'*': [a]}", 'pillar/a.sls': 'ending: lo' };
    const fleet = await Fleet.create({
      files: { ...pillar, 'more/relay.py': ON_MASTER, 'states/_engines/greeter.py': ON_MINION },
    });
    fleet.configureMaster({
      engines_dirs: [fleet.path('more')],
      engines: [{ relay: { out: fleet.path('out/notes') } }],
    });
    await fleet.startMaster();
    const pids = () => fleet.read('out/notes')?.match(/(?<=pid )\d+/g) ?? [];
    await expect.poll(pids).toHaveLength(1);
    const minion = fleet.startMinion('web1', { engines: { mine: { engine_module: 'greeter', word: 'hel' } } });
    await expect.poll(() => minion.stderr).toMatch(/The engine 'mine' has stopped.*saltutil.sync_engines/);
    await fleet.waitForUp(['web1']);
    expect(await fleet.salt('web1', 'saltutil.sync_engines')).toEqual({ web1: ['engines.greeter'] });
    await expect.poll(() => fleet.read('out/notes')).toContain("{'web1': 'hello'} ['web1'] True\n");
    // The engine's own state run has given the lock back.
    expect((await fleet.run('salt', 'web1', 'state.single', 'test.nop', 'y')).code).toBe(0);

    await fleet.salt('web1', 'event.send', 'site/x', '{crash: true}');
    await expect.poll(pids).toHaveLength(2);
    expect(fleet.master.stderr).toMatch(/The engine 'relay' has stopped.*relay.py, line 11: ValueError: as asked/);
    await Promise.all([fleet.master.kill('SIGTERM'), minion.kill('SIGTERM')]);
    await expect
      .poll(() => [...pids(), fleet.read('out/pid')].filter((pid) => existsSync(`/proc/${pid}/exe`)))
      .toEqual([]);
  });
});
