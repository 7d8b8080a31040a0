import {
  type Context,
  defineFunction,
  type ExecutionFunction,
  type ExecutionModule,
  param,
  runChecked,
} from '@brine/sdk';
import { Dict, dict, type Plain } from '@brine/value';
import { unlessInstalled } from '../shared/commands/installed.ts';
import { requireProgram } from '../shared/commands/prerequisites.ts';
import { runTool } from '../shared/commands/tool.ts';
import { overwriteFile } from '../shared/fs/write.ts';
import { useradd, userdel } from '../webutil/functions.ts';
import { configParam, configText } from './config.ts';
import { isEnabled, type Kind, toggle } from './parts.ts';

const CONTROLS = ['apache2ctl', 'apachectl'];

const asking = (doc: string, flag: string, read: (output: string) => Plain): ExecutionFunction =>
  defineFunction({
    doc,
    params: {},
    run: async (_, context: Context) => read(await runChecked(context, [requireProgram(...CONTROLS), flag])),
  });

const all = (text: string, pattern: RegExp): string[] => Array.from(text.matchAll(pattern), ([, found = '']) => found);

function readVhosts(output: string): Dict {
  const addresses = new Dict();
  let hosts = new Dict();
  for (const line of output.split('\n')) {
    const [, address] = /^(\S+)\s+is a NameVirtualHost/.exec(line) ?? [];
    if (address) {
      hosts = new Dict();
      addresses.set(address, hosts);
    }
    const [, port, vhost, conf] = /^\s+(?:default server|port (\S+) namevhost) (\S+) \((.*)\)/.exec(line) ?? [];
    if (vhost) hosts.set(port ? vhost : 'default', dict({ vhost, conf, port }));
  }
  return addresses;
}

function switches(kind: Kind, Noun: string): Record<string, ExecutionFunction> {
  const params = { [kind]: param.text('Its name.') };
  const setter = (verb: 'Enable' | 'Disable'): ExecutionFunction =>
    defineFunction({
      doc: `${verb}s a ${kind}.`,
      params,
      async run({ [kind]: name = '' }, context) {
        const { retcode, stderr } = await toggle(context, kind, name, verb === 'Enable');
        if (retcode !== 0) context.job.retcode = 1;
        const failure = /does not exist/.test(stderr) ? `${Noun} ${name} Not found` : stderr;
        const Status = retcode === 0 ? `${Noun} ${name} ${verb.toLowerCase()}d` : failure;
        return { Name: `Apache2 ${verb} ${Noun}`, [Noun]: name, Status };
      },
    });
  return {
    [`a2en${kind}`]: setter('Enable'),
    [`a2dis${kind}`]: setter('Disable'),
    [`check_${kind}_enabled`]: defineFunction({
      doc: `Tells whether a ${kind} is enabled.`,
      params,
      run: ({ [kind]: name = '' }, context) => isEnabled(context, kind, name),
    }),
  };
}

export const apacheFunctions: ExecutionModule = {
  doc: 'Asks and controls the Apache web server.',
  unavailable: unlessInstalled(...CONTROLS),
  functions: {
    version: asking("Returns Apache's version.", '-v', (output) => /: (.*)/.exec(output)?.[1] ?? ''),
    fullversion: asking('Returns how Apache was built.', '-V', (output) => {
      const facts = dict({ compiled_with: all(output, /^\s+-D\s+(.*)/gm) });
      for (const [, key = '', value = ''] of output.matchAll(/^(.*?): (.*)/gm)) {
        facts.set(key.trim().toLowerCase().replaceAll(' ', '_'), value.trim());
      }
      return facts;
    }),
    modules: asking('Returns the loaded modules.', '-M', (output) => ({
      static: all(output, /(\S+) \(static\)/g),
      shared: all(output, /(\S+) \(shared\)/g),
    })),
    servermods: asking('Returns the modules that are compiled in.', '-l', (output) => all(output, /(\S+\.c)$/gm)),
    directives: asking('Returns the directives, with their descriptions.', '-L', (output) => {
      const entries = output
        .trim()
        .split(/\n(?!\t)/)
        .map((entry) => entry.split('\n\t'));
      return new Dict(entries.map(([name = '', ...lines]) => [name, lines.join('\n')]));
    }),
    vhosts: asking('Returns the named virtual hosts of each address.', '-S', readVhosts),
    signal: defineFunction({
      doc: 'Starts, stops, reloads or checks Apache, and returns what it said.',
      params: {
        signal: param.choice(
          ['start', 'stop', 'restart', 'graceful', 'graceful-stop', 'configtest', 'status', 'fullstatus'],
          'What to do.',
        ),
      },
      async run({ signal }, context) {
        const argv = [requireProgram(...CONTROLS), ...(/configtest|status/.test(signal) ? [] : ['-k']), signal];
        const { retcode, stdout, stderr } = await runTool(context, argv, {});
        context.job.retcode = retcode ?? 1;
        return stderr || stdout.trim() || `Command: "${argv.join(' ')}" completed successfully!`;
      },
    }),
    config: defineFunction({
      doc: 'Makes configuration from data, and returns its text.',
      params: { name: param.text('The file.'), config: configParam, edit: param.flag('Write the file.').default(true) },
      async run({ name, config, edit }, context) {
        const text = configText(config);
        if (edit) await overwriteFile(context, name, `# This file is managed by Salt.\n${text}`);
        return text;
      },
    }),
    useradd,
    userdel,
    ...switches('mod', 'Mod'),
    ...switches('site', 'Site'),
    ...switches('conf', 'Conf'),
  },
};
