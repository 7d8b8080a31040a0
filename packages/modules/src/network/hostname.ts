import { existsSync } from 'node:fs';
import { hostname } from 'node:os';
import { listInterfaces } from '@brine/grains/interfaces';
import { Machine } from '@brine/grains/machine';
import { resolvedNameGrains, reverseNames } from '@brine/grains/names';
import { type Context, defineFunction, param, runChecked } from '@brine/sdk';
import { str } from '@brine/value';
import { editText } from '../shared/fs/text.ts';
import { refuse } from './params.ts';

/** Other machines and programs rely on `localhost`, so it is never renamed. */
function renameInHosts(text: string, from: string, to: string): string {
  if (/^localhost(\.|$)/.test(from)) return text;
  const rename = (names: string): string => names.replace(/\S+/g, (name) => (name === from ? to : name));
  return text.replace(/^([ \t]*[^\s#]+)([^#\n]*)/gm, (_, address: string, names: string) => address + rename(names));
}

async function setHostname(context: Context, name: string): Promise<void> {
  const previous = hostname();
  if (existsSync('/run/systemd/system')) await runChecked(context, ['hostnamectl', 'set-hostname', name]);
  else {
    await runChecked(context, ['hostname', name]);
    await editText(context, '/etc/hostname', () => `${name}\n`);
  }
  await editText(context, '/etc/hosts', (text) => renameInHosts(text, previous, name));
  await editText(context, '/etc/sysconfig/network', (text) =>
    text.replace(/^(HOSTNAME=["']?)[^"'\n]*/m, (_, key) => key + name),
  );
}

export const hostnameFunctions = {
  get_hostname: defineFunction({
    doc: "The kernel's name for the machine.",
    params: {},
    inline: true,
    run: () => hostname(),
  }),
  get_fqdn: defineFunction({
    doc: "The machine's fully qualified name.",
    params: {},
    run: async () => (await resolvedNameGrains(new Machine(), hostname())).fqdn ?? hostname(),
  }),
  fqdns: defineFunction({
    doc: "The names that the machine's addresses resolve back to.",
    params: {},
    run: async () => ({ fqdns: await reverseNames(new Machine(), await listInterfaces()) }),
  }),
  mod_hostname: defineFunction({
    doc: 'Renames the machine, now and for later boots, and in /etc/hosts.',
    params: {
      hostname: param.custom('host name', 'The new name.', (value) =>
        /^[a-z\d][a-z\d.-]{0,63}$/i.test(str(value)) ? str(value) : refuse('a host name', str(value)),
      ),
    },
    async run(args, context) {
      await setHostname(context, args.hostname);
      return true;
    },
  }),
};
