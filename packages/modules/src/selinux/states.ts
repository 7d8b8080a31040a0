import { basename } from 'node:path';
import {
  type Args,
  type Context,
  change,
  defineState,
  failed,
  type Plan,
  PrerequisiteError,
  param,
  pending,
  type StateModule,
  type Step,
  settled,
  steps,
} from '@brine/sdk';
import { predicting } from '../shared/commands/prerequisites.ts';
import { outputOf } from '../shared/commands/tool.ts';
import { optionalText } from '../shared/optional.ts';
import * as policy from './policy.ts';
import * as system from './system.ts';

const { filespec, labelParams, portName, portParams, sel_type } = policy;
const filetype = policy.filetype.default('a');
const moduleName = param.text('The module.');

const moduleStep = (
  context: Context,
  name: string,
  verb: 'install' | 'remove' | 'enable' | 'disable',
  target = name,
): Step => {
  const done = verb.replace(/e?$/, 'ed');
  return {
    expected: `Module ${name} is set to be ${done}`,
    done: `Module ${name} has been ${done}`,
    changes: { [name]: done },
    act: () => system.semodule(context, verb, target),
  };
};

async function planRemoval(context: Context, name: string): Promise<Plan> {
  const exists = (await system.listModules(context)).has(name);
  return steps([exists ? moduleStep(context, name, 'remove') : `Module ${name} is not installed`]);
}

const moduleParams = {
  name: moduleName,
  module_state: system.switchParam.default('on'),
  version: param.unsupported('semodule no longer lists versions.', 'any'),
  install: param.flag('Install it from `source` if it is missing.').default(false),
  remove: param.flag('Remove it.').default(false),
  source: optionalText('Its file, as a path or `salt://` URL.'),
};

async function planModule(context: Context, args: Args<typeof moduleParams>, anew: boolean): Promise<Plan> {
  const { name, module_state, install, remove, source } = args;
  if (install && remove) return failed('Cannot install and remove at the same time');
  if (remove) return planRemoval(context, name);
  const found = (await system.listModules(context)).get(name);
  if (!found && !install) throw new PrerequisiteError(`Module ${name} is not available`);
  const due = install && (anew || !found) ? [moduleStep(context, name, 'install', source)] : [];
  const wanted = module_state === 'on';
  if ((found?.Enabled ?? true) !== wanted) due.push(moduleStep(context, name, wanted ? 'enable' : 'disable'));
  return steps(due.length > 0 ? due : [`Module ${name} is in the desired state`]);
}

export const selinuxStates: StateModule = {
  doc: "Keeps SELinux's mode, booleans, modules and policies.",
  functions: predicting((name) => `SELinux would be changed for ${name}`, {
    mode: defineState({
      doc: 'Makes sure that SELinux is in a mode, now and after a reboot.',
      params: { name: system.modeParam },
      async plan({ name: mode }, context) {
        const [now, configured] = [await system.currentMode(context), await system.configuredMode()];
        const awaitsReboot = mode === 'Disabled' && now === 'Permissive';
        if (configured === mode && awaitsReboot)
          return settled('SELinux is permissive, and will be disabled by a reboot');
        if (now === mode && (configured ?? 'Disabled') === mode) return settled(`SELinux is already in ${mode} mode`);
        const needsReboot = `SELinux is off, and only a reboot brings it into ${mode} mode`;
        if (configured === mode && now === 'Disabled') return failed(needsReboot);
        const changes = { old: now === mode ? (configured ?? null) : now, new: mode };
        return pending(`SELinux mode is set to be changed to ${mode}`, changes, async () => {
          const result = (await system.setMode(context, mode)) === mode || mode === 'Disabled';
          return { result, comment: result ? `SELinux has been set to ${mode} mode` : needsReboot, changes };
        });
      },
    }),
    boolean: defineState({
      doc: 'Makes sure that a boolean has a value.',
      params: { name: param.text('The boolean.'), value: system.switchParam, persist: system.persist },
      async plan({ name, value, persist }, context) {
        const found = (await system.listBooleans(context)).get(name);
        if (!found) throw new PrerequisiteError(`Boolean ${name} is not available`);
        const Default = persist && found.Default !== value ? { old: found.Default, new: value } : undefined;
        if (found.State === value && !Default) return settled('Boolean is in the correct state');
        const changes = { State: { old: found.State, new: value }, Default };
        return change(
          `Boolean ${name} is set to be changed to ${value}`,
          `Boolean ${name} has been set to ${value}`,
          changes,
          () => system.setBooleans(context, [[name, value]], persist),
        );
      },
    }),
    module: defineState({
      doc: 'Makes sure that a module is enabled, disabled or removed. A watch installs it anew.',
      params: moduleParams,
      plan: (args, context) => planModule(context, args, false),
      onWatch: (args, context) => planModule(context, args, true),
    }),
    module_install: defineState({
      doc: 'Installs a module, on every run.',
      params: { name: param.text('Its file, as a path or `salt://` URL.') },
      plan: ({ name }, context) => steps([moduleStep(context, basename(name), 'install', name)]),
    }),
    module_remove: defineState({
      doc: 'Makes sure that a module is not installed.',
      params: { name: moduleName },
      plan: ({ name }, context) => planRemoval(context, name),
    }),
    fcontext_policy_present: defineState({
      doc: 'Makes sure that the policy gives files a label.',
      params: { name: filespec, sel_type, filetype, ...labelParams },
      async plan(args, context) {
        const subject = `SELinux policy for "${args.name}"`;
        if (await policy.findFileRule(context, args)) return settled(`${subject} already present`);
        const old = await policy.findFileRule(context, { name: args.name, filetype: args.filetype });
        const changes = {
          old: old ? { [args.name]: { sel_type: old.sel_type } } : {},
          new: { [args.name]: { filetype: policy.FILE_TYPES[args.filetype], sel_type: args.sel_type } },
        };
        return change(`${subject} would be set`, `${subject} was set`, changes, async () =>
          outputOf(context, 'semanage', await policy.setFileRule(context, args)),
        );
      },
    }),
    fcontext_policy_absent: defineState({
      doc: 'Makes sure that the policy has no such rule for files.',
      params: { name: filespec, filetype, sel_type: sel_type.optional(), ...labelParams },
      async plan(args, context) {
        const subject = `SELinux policy for "${args.name}"`;
        const old = await policy.findFileRule(context, args);
        if (!old) return settled(`${subject} already absent`);
        return change(
          `${subject} would be removed`,
          `${subject} was removed`,
          { old: { [args.name]: old }, new: {} },
          async () => outputOf(context, 'semanage', await policy.deleteFileRule(context, args)),
        );
      },
    }),
    fcontext_policy_applied: defineState({
      doc: 'Makes sure that files have the labels that the policy gives them.',
      params: { name: param.text('The path, or a glob.'), recursive: policy.recursive },
      async plan(args, context) {
        const { retcode, stdout, stderr } = await policy.restorecon(context, args, true);
        if (retcode !== 0) throw new PrerequisiteError(`restorecon failed: ${stderr}`);
        const changes = policy.relabellings(stdout);
        if (changes.size === 0) return settled(`SElinux policies are already applied for filespec "${args.name}"`);
        return change(`${args.name} would be relabelled`, `${args.name} was relabelled`, changes, async () =>
          outputOf(context, 'restorecon', await policy.restorecon(context, args, false)),
        );
      },
    }),
    port_policy_present: defineState({
      doc: 'Makes sure that the policy gives a port a type.',
      params: { name: portName, sel_type, ...portParams, sel_range: policy.sel_range },
      async plan(args, context) {
        const subject = `SELinux policy for "${args.name}"`;
        if (await policy.findPortRule(context, args)) return settled(`${subject} already present`);
        return pending(`${subject} would be set`, {}, async () => {
          outputOf(context, 'semanage', await policy.setPortRule(context, args));
          return {
            comment: `${subject} was set`,
            changes: { old: null, new: await policy.findPortRule(context, args) },
          };
        });
      },
    }),
    port_policy_absent: defineState({
      doc: 'Makes sure that the policy has no such rule for a port.',
      params: { name: portName, sel_type: sel_type.optional(), ...portParams },
      async plan(args, context) {
        const subject = `SELinux policy for "${args.name}"`;
        const old = await policy.findPortRule(context, args);
        if (!old) return settled(`${subject} already absent`);
        return change(`${subject} would be removed`, `${subject} was removed`, { old, new: null }, async () =>
          outputOf(context, 'semanage', await policy.deletePortRule(context, args)),
        );
      },
    }),
  }),
};
