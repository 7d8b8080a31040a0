import { defineFunction, ExecutionError, type ExecutionModule, param, runChecked } from '@brine/sdk';
import { Dict, str, truthy } from '@brine/value';
import { isFile } from '../shared/fs/paths.ts';
import { readLines } from '../shared/fs/text.ts';
import { assign, defaultConfig, parseSetting, persist, readSetting, settingParams } from './settings.ts';

const settingsIn = (lines: string[]): Dict => new Dict(lines.map(parseSetting).filter((pair) => pair !== undefined));

export const sysctlFunctions: ExecutionModule = {
  doc: "Reads and changes the kernel's settings.",
  functions: {
    default_config: defineFunction({
      doc: 'Returns the file that keeps settings: `/etc/sysctl.d/99-salt.conf` under systemd, else `/etc/sysctl.conf`.',
      params: {},
      run: defaultConfig,
    }),
    show: defineFunction({
      doc: 'Returns all settings of the running kernel, or those of a file.',
      params: { config_file: param.value('The file.').default(false) },
      async run({ config_file }, context) {
        if (!truthy(config_file)) return settingsIn((await runChecked(context, ['sysctl', '-a'])).split('\n'));
        return isFile(str(config_file)) ? settingsIn(await readLines(str(config_file))) : [];
      },
    }),
    get: defineFunction({
      doc: 'Returns the value of a setting.',
      params: { name: settingParams.name },
      run({ name }, context) {
        const value = readSetting(name);
        if (value !== undefined) return value;
        // Templates probe for settings that only some kernels have, and Salt gives them text.
        if (context.inTemplate) return '';
        throw new ExecutionError(`sysctl ${name} does not exist`);
      },
    }),
    assign: defineFunction({
      doc: 'Changes a setting until the next boot.',
      params: { name: settingParams.name, value: settingParams.value },
      run({ name, value }) {
        assign(name, value);
        return new Dict([[name, value]]);
      },
    }),
    persist: defineFunction({
      doc: 'Changes a setting, now and for later boots. Returns `Updated` or `Already set`.',
      params: settingParams,
      run: async ({ name, value, config = defaultConfig() }, context) =>
        (await persist(context, config, name, value)) ? 'Updated' : 'Already set',
    }),
  },
};
