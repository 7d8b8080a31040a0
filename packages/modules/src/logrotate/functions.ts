import { basename } from 'node:path';
import { defineFunction, type ExecutionModule, param } from '@brine/sdk';
import { Dict, isDict } from '@brine/value';
import { type ConfigFile, conf_file, prepareEdit, readConfig, settingParams } from './config.ts';

const settingsOf = (directives: ConfigFile['globals']): Dict =>
  new Dict(Array.from(directives, ([name, { setting }]) => [name, setting]));

async function showConf(path: string): Promise<Dict> {
  const all = new Dict();
  const included = new Dict();
  for (const file of await readConfig(path)) {
    const own = settingsOf(file.globals);
    for (const { logs, directives } of file.blocks) for (const log of logs) own.set(log, settingsOf(directives));
    for (const [key, value] of own) all.set(key, value);
    if (file.path !== path) included.set(basename(file.path), [...own.keys()]);
  }
  return all.has('include') ? all.set('include files', included) : all;
}

export const logrotateFunctions: ExecutionModule = {
  doc: "Reads and changes logrotate's configuration.",
  functions: {
    show_conf: defineFunction({
      doc: 'Returns the whole configuration.',
      params: { conf_file },
      run: (args) => showConf(args.conf_file),
    }),
    get: defineFunction({
      doc: 'Returns a global directive, a block or a directive in it, or else False.',
      params: { key: settingParams.key, value: param.text('The directive in the block.').optional(), conf_file },
      async run(args) {
        const found = (await showConf(args.conf_file)).get(args.key) ?? false;
        return args.value && isDict(found) ? (found.get(args.value) ?? false) : found;
      },
    }),
    set: defineFunction({
      doc: 'Sets a directive, globally or in the block of one log.',
      params: settingParams,
      async run(args, context) {
        const edit = await prepareEdit(args);
        if (edit.old !== edit.new) await edit.write(context);
        return true;
      },
    }),
  },
};
