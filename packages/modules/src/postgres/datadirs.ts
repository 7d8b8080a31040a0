import { join } from 'node:path';
import { defineFunction, type ExecutionFunction, param } from '@brine/sdk';
import { str } from '@brine/value';
import { requireProgram } from '../shared/commands/prerequisites.ts';
import { longOptions, outputOf, runTool } from '../shared/commands/tool.ts';
import { isFile } from '../shared/fs/paths.ts';
import { optionalText } from '../shared/optional.ts';
import { withLentFiles } from '../shared/os/lent-files.ts';

const name = param.text('The folder of the data.');

const holdsCluster = (folder: string): boolean =>
  ['PG_VERSION', 'postgresql.conf'].every((file) => isFile(join(folder, file)));

export const datadirFunctions: Record<string, ExecutionFunction> = {
  datadir_exists: defineFunction({
    doc: 'Whether `initdb` has been run in a folder.',
    params: { name },
    run: (args) => holdsCluster(args.name),
  }),
  datadir_init: defineFunction({
    doc: 'Runs `initdb`, from the PATH or `postgres.bins_dir`. False if the folder holds a cluster already.',
    params: {
      name,
      auth: param.text('How users log in.').default('password'),
      user: optionalText('The name of the superuser. Default: that of `runas`.'),
      password: optionalText("The superuser's password."),
      encoding: param.text('The encoding of its databases.').default('UTF8'),
      locale: optionalText('Its locale.'),
      waldir: optionalText('A folder for the write-ahead log.'),
      checksums: param.flag('Keep a checksum of each page.').default(false),
      runas: optionalText('The account that owns it. Default: `postgres`.'),
    },
    async run({ name: pgdata, user, password, checksums, runas = 'postgres', ...settings }, context) {
      if (holdsCluster(pgdata)) return false;
      const folder = str((await context.call('config.option', ['postgres.bins_dir'])) ?? '');
      const program = requireProgram('initdb', ...(folder ? [join(folder, 'initdb')] : []));
      const lent = new Map(password ? [['password', Buffer.from(password)]] : []);
      const result = await withLentFiles(context, runas, lent, (pathOf) => {
        const pwfile = password && pathOf('password');
        const options = longOptions({ ...settings, pgdata, username: user, pwfile, 'data-checksums': checksums });
        return runTool(context, [program, ...options], { user: runas });
      });
      outputOf(context, 'initdb', result);
      return true;
    },
  }),
};
