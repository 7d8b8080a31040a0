import { dict } from '@brine/value';
import { expect, test, vi } from 'vitest';
import { testContext } from '../testing/setup.ts';
import { renderJinja } from './render.ts';

const FILES = { 'shows.j2': '{{ tplpath }}', 'sets.j2': '{% set at = tplpath %}', 'plain.j2': 'plain' };

test.each([
  ['{{ sls }} {% include "plain.j2" %}', 'a plain', 0],
  ['{{ tplpath }}', '/cache/a.sls', 1],
  ['{% include "shows.j2" %}', '/cache/a.sls', 1],
  ['{% for n in [1] %}{% include "shows.j2" %}{% endfor %}', '/cache/a.sls', 1],
  ['{% from "sets.j2" import at %}{{ at }}', '/cache/a.sls', 1],
  ['{% from "sets.j2" import at with context %}{{ at }}', '/cache/a.sls', 1],
  ['{{ show_full_context()["tpl" ~ "path"] }}', '/cache/a.sls', 1],
])('%s gives %s, with %i copies of the file on the disk', async (text, shown, copies) => {
  const localPath = vi.fn(async (_, path: string) => `/cache/${path}`);
  const files = { localPath, read: async (_, path: string) => Buffer.from(FILES[path]) };
  const context = { ...testContext().context, files };
  expect((await renderJinja(context, { text, path: 'a.sls', sls: 'a', variables: dict({}) })).text).toBe(shown);
  expect(localPath).toHaveBeenCalledTimes(copies);
});
