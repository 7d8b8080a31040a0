import { hostname } from 'node:os';
import { ArgumentError, type Context, defineFunction, type ExecutionModule, param, runChecked } from '@brine/sdk';
import { splitWords } from '@brine/sdk/words';
import { str } from '@brine/value';
import { editLines, readLines } from '../shared/fs/text.ts';
import { systemdIsRunning } from '../shared/os/boot.ts';
import { clockFunctions } from './clock.ts';

const MACHINE_INFO = '/etc/machine-info';
const DESCRIPTION = 'PRETTY_HOSTNAME=';

const at_time = param
  .custom('text', 'The minutes to wait, or a time such as `23:00`.', (value) => {
    if (/^(now|\+?\d+|\d\d?:\d\d)$/.test(str(value))) return str(value).replace(/^\d+$/, '+$&');
    throw new ArgumentError(`must be a number of minutes or a time such as '23:00', not '${str(value)}'`);
  })
  .default('now');

const run = async (context: Context, ...argv: string[]): Promise<string> => (await runChecked(context, argv)).trimEnd();

async function setDescription(context: Context, text: string): Promise<void> {
  if (/\p{Cc}/u.test(text))
    throw new ArgumentError('A description cannot contain a line break or another control character');
  if (systemdIsRunning()) await run(context, 'hostnamectl', 'set-hostname', '--pretty', '--', text);
  else {
    // Shell scripts read this file too.
    const line = `${DESCRIPTION}"${text.replace(/["\\$`]/g, '\\$&')}"`;
    await editLines(context, MACHINE_INFO, (lines) => [
      ...lines.filter((other) => !other.startsWith(DESCRIPTION)),
      line,
    ]);
  }
}

export const systemFunctions: ExecutionModule = {
  doc: 'Restarts and stops the machine, and sets its clock and its name.',
  functions: {
    ...clockFunctions,
    reboot: defineFunction({
      doc: 'Restarts the machine.',
      reboots: true,
      params: { at_time },
      run: (args, context) => run(context, 'shutdown', '-r', args.at_time),
    }),
    shutdown: defineFunction({
      doc: 'Shuts the machine down.',
      params: { at_time },
      run: (args, context) => run(context, 'shutdown', '-h', args.at_time),
    }),
    halt: defineFunction({ doc: 'Halts the machine.', params: {}, run: (_, context) => run(context, 'halt') }),
    poweroff: defineFunction({
      doc: 'Turns the machine off.',
      params: {},
      run: (_, context) => run(context, 'poweroff'),
    }),
    init: defineFunction({
      doc: 'Changes the run level.',
      params: {
        runlevel: param.choice(['0', '1', '2', '3', '4', '5', '6', 's', 'S', 'q', 'Q', 'u', 'U'], 'The level.'),
      },
      run: ({ runlevel }, context) => run(context, 'init', runlevel),
    }),
    get_computer_name: defineFunction({
      doc: "Returns the machine's host name.",
      params: {},
      inline: true,
      run: () => hostname(),
    }),
    set_computer_name: defineFunction({
      doc: 'Renames the machine, as `network.mod_hostname` does.',
      params: { hostname: param.text('The new name.') },
      run: (args, context) => context.call('network.mod_hostname', [args.hostname]),
    }),
    get_computer_desc: defineFunction({
      doc: "Returns the machine's pretty host name, or False if it has none.",
      params: {},
      async run() {
        const line = (await readLines(MACHINE_INFO)).findLast((text) => text.startsWith(DESCRIPTION));
        return (
          line !== undefined &&
          splitWords(line.slice(DESCRIPTION.length))
            .join(' ')
            .replace(/\\([$`])/g, '$1')
        );
      },
    }),
    set_computer_desc: defineFunction({
      doc: "Sets the machine's pretty host name.",
      params: { desc: param.text('The description.') },
      run: ({ desc }, context) => setDescription(context, desc).then(() => true),
    }),
  },
};
