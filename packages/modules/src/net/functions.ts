import type { Args, ChangeRequest, Context, ExecutionFunction, ExecutionModule, Params } from '@brine/sdk';
import { ArgumentError, param } from '@brine/sdk';
import { BrineError, Dict, type Plain, type PlainRecord, str } from '@brine/value';
import { readSource } from '../shared/sources/content.ts';
import { saltenvParam } from '../shared/sources/params.ts';
import {
  type ChangeArgs,
  change,
  changeParams,
  loadOf,
  renderConfig,
  requestFor,
  resultOf,
  show,
  templateParams,
} from './change.ts';
import { deviceOf, withoutDevice } from './device.ts';

type Run<P extends Params, Result> = (args: Args<P>, context: Context) => Promise<Result>;

/** As with NAPALM in Salt, a failure on the device is a result with its cause, which a template can test. */
function reporting<P extends Params>(
  doc: string,
  params: P,
  run: Run<P, PlainRecord>,
  onFailure: PlainRecord,
): ExecutionFunction<P> {
  return {
    doc,
    params,
    async run(args, context) {
      try {
        return await run(args, context);
      } catch (error) {
        if (!(error instanceof BrineError) || error instanceof ArgumentError) throw error;
        return { result: false, comment: context.secrets.mask(error.message), ...onFailure };
      }
    },
  };
}

/** These only wait for the device, so a thousand of them need no worker. */
function asking<P extends Params>(
  doc: string,
  params: P,
  run: Run<P, Plain>,
  unanswered: Plain = null,
): ExecutionFunction<P> {
  const wrapped: Run<P, PlainRecord> = async (args, context) => {
    // Reading the pillar tells the job which secrets to mask.
    await context.pillar();
    return { result: true, comment: '', out: await run(args, context) };
  };
  return { ...reporting(doc, params, wrapped, { out: unanswered }), inline: true, lenient: true };
}

const changing = <P extends Params>(doc: string, params: P, run: Run<P, PlainRecord>): ExecutionFunction<P> =>
  reporting(doc, params, run, { already_configured: false, diff: '', loaded_config: '' });

async function load(context: Context, text: string, args: ChangeArgs): Promise<PlainRecord> {
  const shown = await change(context, requestFor(loadOf(text, args), args));
  return resultOf(shown, args.debug ? context.secrets.mask(text) : '');
}

const TEST: ChangeRequest = { action: 'test' };
const COMMIT: ChangeRequest = { action: 'commit' };
const SOURCES = ['running', 'candidate', 'startup'] as const;
const commitId = { jid: param.text("The commit's id.") };

export const netFunctions: ExecutionModule = {
  doc: 'Read and change the network device that a proxy minion stands for.',
  unavailable: withoutDevice,
  onDevice: true,
  functions: {
    connected: asking(
      'Whether the device answers. If not, the comment says why.',
      {},
      (_, context) => deviceOf(context)('ping'),
      false,
    ),
    facts: asking("The device's vendor, model, version, name and interfaces.", {}, (_, context) =>
      deviceOf(context)('facts'),
    ),
    interfaces: asking('The state of each interface.', {}, (_, context) => deviceOf(context)('interfaces')),
    cli: asking(
      'Run commands, and give the output of each.',
      { commands: param.rest('The commands, in order.'), textfsm_parse: param.unsupported('there is no TextFSM') },
      async (args, context) => {
        const commands = args.commands.flat().map(str);
        const outputs = await deviceOf(context)('cli', commands);
        return new Dict(commands.map((command, index) => [command, outputs[index] ?? '']));
      },
    ),
    config: asking(
      "The device's configurations. One that it does not have is empty.",
      { source: param.choice([...SOURCES, 'all'], 'Which one to read.').default('all') },
      async ({ source }, context) => {
        const configs = new Dict();
        for (const one of SOURCES)
          configs.set(one, source === 'all' || source === one ? await deviceOf(context)('config', one) : '');
        return configs;
      },
    ),
    load_config: changing(
      'Load a configuration, and commit it.',
      {
        filename: param.text('A salt:// URL or an absolute path.').optional(),
        text: param.text('The configuration itself.').optional(),
        ...changeParams,
        saltenv: saltenvParam,
      },
      async ({ filename, text, saltenv, ...args }, context) => {
        if (filename) return load(context, (await readSource(context, filename, { saltenv })).toString(), args);
        if (text === undefined) throw new ArgumentError('Give filename or text');
        return load(context, text, args);
      },
    ),
    load_template: changing('Render a configuration, load it, and commit it.', templateParams, async (args, context) =>
      load(context, await renderConfig(context, args), args),
    ),
    compare_config: asking(
      'The diff that `net.commit` would make.',
      {},
      async (_, context) => (await change(context, TEST)).changes.diff ?? '',
    ),
    commit: changing('Commit what was loaded with commit=False.', {}, async (_, context) => ({
      out: null,
      ...resultOf(await change(context, COMMIT)),
    })),
    discard_config: asking('Drop what was loaded with commit=False.', {}, (_, context) =>
      deviceOf(context)('discard').then(() => null),
    ),
    rollback: changing("Go back to the configuration before this proxy's last commit.", {}, async (_, context) => ({
      out: null,
      ...resultOf(await show(context, await deviceOf(context)('rollback'), COMMIT)),
    })),
    confirm_commit: asking('Keep a commit that was made with revert_in or revert_at.', commitId, ({ jid }, context) =>
      deviceOf(context)('confirm', jid).then(() => null),
    ),
    cancel_commit: asking('Drop a scheduled commit, or revert an unconfirmed one now.', commitId, ({ jid }, context) =>
      deviceOf(context)('cancel', jid).then(() => null),
    ),
    waiting_commits: asking('The commits that wait for their time, or to be confirmed.', {}, async (_, context) =>
      (await deviceOf(context)('waiting')).map(({ id, kind, at }) => ({ id, kind, at: new Date(at).toISOString() })),
    ),
    call: asking(
      "Call a function of the driver's own, such as `rpc` or `request`.",
      { name: param.text('The function.'), kwargs: param.keywords('Its arguments.') },
      ({ name, kwargs }, context) => deviceOf(context)('call', name, kwargs),
    ),
  },
};
