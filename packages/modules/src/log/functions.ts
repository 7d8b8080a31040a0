import type { LogLevel } from '@brine/runtime';
import { defineFunction, type ExecutionFunction, type ExecutionModule, param } from '@brine/sdk';
import { str } from '@brine/value';

function logAt(level: LogLevel): ExecutionFunction {
  return defineFunction({
    doc: `Writes a message to the log at the level ${level}.`,
    inline: true,
    harmless: true,
    params: { message: param.value('What to write. Known secrets are masked.') },
    run({ message }, { log }) {
      log[level](str(message));
      return true;
    },
  });
}

export const logFunctions: ExecutionModule = {
  doc: 'Writes to the log, mostly from templates.',
  onDevice: true,
  functions: {
    debug: logAt('debug'),
    info: logAt('info'),
    warning: logAt('warning'),
    error: logAt('error'),
    critical: logAt('critical'),
    exception: logAt('error'),
  },
};
