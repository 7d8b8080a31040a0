// zypper's repository files have dnf's form, in a folder of their own.
import { truthy } from '@brine/value';
import { runZypper } from '../zypper.ts';
import type { Locating, RepoProvider } from './provider.ts';
import { yumRepos } from './yum.ts';

/** Salt's arguments whose option has another name. */
const OPTION_NAMES = { url: 'baseurl', cache: 'keeppackages' };

const placed = <T extends Locating>(where: T): T => ({ ...where, basedir: where.basedir ?? ['/etc/zypp/repos.d'] });

export const zypperRepos: RepoProvider = {
  list: (context, where) => yumRepos.list(context, placed(where)),
  get: (context, name, where) => yumRepos.get(context, name, placed(where)),
  planRemoval: (context, name, where) => yumRepos.planRemoval(context, name, placed(where)),

  async planWrite(context, name, settings) {
    const options = settings.options.copy();
    for (const [argument, option] of Object.entries(OPTION_NAMES)) {
      if (options.has(argument)) options.set(option, options.get(argument) ?? null);
      options.delete(argument);
    }
    options.delete('gpgautoimport');
    const change = await yumRepos.planWrite(context, name, placed({ ...settings, options }));
    if (!change || !truthy(settings.options.get('gpgautoimport'))) return change;
    return {
      changes: change.changes,
      async write() {
        await change.write();
        await runZypper(context, ['--gpg-auto-import-keys', 'refresh', '--', name]);
      },
    };
  },
};
