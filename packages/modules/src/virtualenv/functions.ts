import { defineFunction, type ExecutionModule, param } from '@brine/sdk';
import { askInterpreter, createEnvironment, createParams } from './create.ts';

const path = param.text('The full path of the environment.');
const { user, ...creating } = createParams;

export const virtualenvFunctions: ExecutionModule = {
  doc: "Python's virtual environments.",
  functions: {
    create: defineFunction({
      doc: "Makes an environment, and gives the program's output and exit status.",
      params: {
        path,
        ...creating,
        pip: param.ignored('Pip is always installed.'),
        symlinks: param.flag('With venv, link to the interpreter.').default(false),
        upgrade: param.flag('With venv, adapt the environment to an upgraded Python.').default(false),
        user,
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
  },
};
