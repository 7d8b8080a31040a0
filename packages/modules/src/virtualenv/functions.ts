import { defineFunction, type ExecutionModule, param } from '@brine/sdk';
import { inSaltsOrder } from '../os/positions.ts';
import { askInterpreter, createEnvironment, createParams } from './create.ts';

const path = param.text('The full path of the environment.');
const POSITIONS = {
  create:
    'path venv_bin system_site_packages distribute clear python extra_search_dir never_download prompt pip symlinks upgrade',
};

export const virtualenvFunctions: ExecutionModule = {
  doc: "Python's virtual environments.",
  functions: inSaltsOrder(POSITIONS, {
    create: defineFunction({
      doc: "Makes an environment, and gives the program's output and exit status.",
      params: {
        path,
        ...createParams,
        pip: param.ignored('Pip is always installed.'),
        symlinks: param.flag('With venv, link to the interpreter.').default(false),
        upgrade: param.flag('With venv, adapt the environment to an upgraded Python.').default(false),
      },
      lenient: true,
      async run(args, context) {
        const result = await createEnvironment(context, args.path, args);
        if (result.retcode !== 0) context.job.retcode = 1;
        return result;
      },
    }),
    get_site_packages: defineFunction({
      doc: 'The folder that packages are installed in.',
      params: { venv: path },
      run: ({ venv }, context) =>
        askInterpreter(context, venv, undefined, '-c', 'import sysconfig; print(sysconfig.get_path("purelib"))'),
    }),
  }),
};
