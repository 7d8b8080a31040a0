import { defineFunction, type ExecutionModule, param } from '@brine/sdk';
import { Dict, dict, type PlainRecord, str } from '@brine/value';
import { unlessInstalled } from '../shared/commands/installed.ts';
import { outputOf } from '../shared/commands/tool.ts';
import { statOf } from '../shared/fs/paths.ts';
import * as policy from './policy.ts';
import * as system from './system.ts';

const { persist, switchParam } = system;
const boolean = param.text('The boolean.');
const module = param.text('The module.');
const sel_type = policy.sel_type.optional();
const fileRule = { name: policy.filespec, filetype: policy.filetype.optional(), sel_type, ...policy.labelParams };
const files = { name: param.text('The path, or a glob.'), recursive: policy.recursive };
const portRule = { name: policy.portName, sel_type, ...policy.portParams };

const dictOf = (map: Map<string, PlainRecord>): Dict => new Dict(Array.from(map, ([key, value]) => [key, dict(value)]));

export const selinuxFunctions: ExecutionModule = {
  doc: "Reads and changes SELinux's mode, booleans, modules and policies.",
  unavailable: unlessInstalled('getenforce', 'semanage'),
  functions: {
    selinux_fs_path: defineFunction({
      doc: "Returns where SELinux's file system is mounted, or None.",
      params: {},
      run: () => (statOf('/sys/fs/selinux/enforce') ? '/sys/fs/selinux' : null),
    }),
    getenforce: defineFunction({
      doc: 'Returns the mode.',
      params: {},
      run: (_, context) => system.currentMode(context),
    }),
    getconfig: defineFunction({
      doc: 'Returns the mode after a reboot.',
      params: {},
      run: async () => (await system.configuredMode()) ?? null,
    }),
    setenforce: defineFunction({
      doc: 'Sets the mode, now and for a reboot, and returns the mode that holds now.',
      params: { mode: system.modeParam },
      run: (args, context) => system.setMode(context, args.mode),
    }),
    list_sebool: defineFunction({
      doc: 'Returns all booleans.',
      params: {},
      run: async (_, context) => dictOf(await system.listBooleans(context)),
    }),
    getsebool: defineFunction({
      doc: 'Describes a boolean.',
      params: { boolean },
      run: async (args, context) => (await system.listBooleans(context)).get(args.boolean) ?? {},
    }),
    setsebool: defineFunction({
      doc: 'Sets a boolean.',
      params: { boolean, value: switchParam, persist },
      run: (args, context) => system.setBooleans(context, [[args.boolean, args.value]], args.persist),
    }),
    setsebools: defineFunction({
      doc: 'Sets several booleans.',
      params: { pairs: param.dict('The value of each.'), persist },
      run: (args, context) =>
        system.setBooleans(
          context,
          Array.from(args.pairs, ([name, value]) => [str(name), system.readSwitch(value)]),
          args.persist,
        ),
    }),
    list_semod: defineFunction({
      doc: 'Returns all modules.',
      params: {},
      run: async (_, context) => dictOf(await system.listModules(context)),
    }),
    getsemod: defineFunction({
      doc: 'Describes a module.',
      params: { module },
      run: async (args, context) => (await system.listModules(context)).get(args.module) ?? {},
    }),
    setsemod: defineFunction({
      doc: 'Enables or disables a module.',
      params: { module, state: switchParam },
      run: (args, context) => system.semodule(context, args.state === 'on' ? 'enable' : 'disable', args.module),
    }),
    install_semod: defineFunction({
      doc: 'Installs a module.',
      params: { module_path: param.text('Its file, as a path or `salt://` URL.') },
      run: (args, context) => system.semodule(context, 'install', args.module_path),
    }),
    remove_semod: defineFunction({
      doc: 'Removes a module.',
      params: { module },
      run: (args, context) => system.semodule(context, 'remove', args.module),
    }),
    filetype_id_to_string: defineFunction({
      doc: "Returns semanage's name for a kind of file.",
      params: { filetype: policy.filetype.default('a') },
      run: (args) => policy.FILE_TYPES[args.filetype],
    }),
    fcontext_get_policy: defineFunction({
      doc: 'Returns the rule for files, or None.',
      params: fileRule,
      run: async (args, context) => (await policy.findFileRule(context, args)) ?? null,
    }),
    fcontext_add_policy: defineFunction({
      doc: 'Adds or changes a rule for files.',
      params: fileRule,
      run: (args, context) => policy.setFileRule(context, args),
    }),
    fcontext_delete_policy: defineFunction({
      doc: 'Deletes a rule for files.',
      params: fileRule,
      run: (args, context) => policy.deleteFileRule(context, args),
    }),
    fcontext_policy_is_applied: defineFunction({
      doc: 'Returns what restorecon would change, as text.',
      params: files,
      run: async (args, context) => outputOf(context, 'restorecon', await policy.restorecon(context, args, true)),
    }),
    fcontext_apply_policy: defineFunction({
      doc: 'Gives files the labels that the policy has for them.',
      params: files,
      async run(args, context) {
        const result = await policy.restorecon(context, args, false);
        return { ...result, changes: policy.relabellings(result.stdout) };
      },
    }),
    port_get_policy: defineFunction({
      doc: 'Returns the rule for a port, or None.',
      params: portRule,
      run: async (args, context) => (await policy.findPortRule(context, args)) ?? null,
    }),
    port_add_policy: defineFunction({
      doc: 'Adds or changes the rule for a port.',
      params: { ...portRule, sel_range: policy.sel_range },
      run: (args, context) => policy.setPortRule(context, args),
    }),
    port_delete_policy: defineFunction({
      doc: 'Deletes the rule for a port.',
      params: { name: policy.portName, ...policy.portParams },
      run: (args, context) => policy.deletePortRule(context, args),
    }),
  },
};
