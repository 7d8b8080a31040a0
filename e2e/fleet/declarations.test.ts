import { expect, test } from 'vitest';
import { Fleet } from '../support/fleet.ts';

// Each call gives another value, so a value that comes twice has come from the cache.
const MODULES = {
  'site.ts': (release) => `import { defineFunction } from 'brine';
const run = () => '${release} ' + Math.random();
export const fixed = defineFunction({ doc: '', pure: true, params: {}, run });
export const fresh = defineFunction({ doc: '', params: {}, run });`,
  'site.py': (release) => `import random
__declarations__ = {"fixed": {"pure": True}}
def fresh():
    return "${release} %s" % random.random()
def fixed():
    return fresh()`,
};

test.each(Object.entries(MODULES))(
  'a pillar that calls a pure function of %s is cached until the module changes',
  async (name, text) => {
    const files = { 'pillar/top.sls': "base: {'*': [site]}", 'pillar/site.sls': '{}' };
    const fleet = await Fleet.start({ minions: ['web1'], files });
    const sync = (release) => {
      fleet.write({ [`states/_modules/${name}`]: text(release) });
      return fleet.runner('saltutil.sync_modules');
    };
    const value = async () => (await fleet.salt('web1', 'pillar.items')).web1.value;

    await sync('first');
    fleet.write({ 'pillar/site.sls': 'value: {{ salt.site.fresh() }}' });
    expect(await value()).not.toBe(await value());

    fleet.write({ 'pillar/site.sls': 'value: {{ salt.site.fixed() }}' });
    await expect.poll(async () => new Set([await value(), await value()]).size, { timeout: 20_000 }).toBe(1);
    expect(await value()).toMatch(/^first/);

    await sync('second');
    expect(await value()).toMatch(/^second/);
  },
);
