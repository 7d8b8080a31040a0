import { searchPath, which } from '@brine/runtime';
import type { Context } from '@brine/sdk';
import type { Settings } from './params.ts';

type Variables = Record<string, string | undefined>;

const CATEGORIES =
  'CTYPE NUMERIC TIME COLLATE MONETARY MESSAGES PAPER NAME ADDRESS TELEPHONE MEASUREMENT IDENTIFICATION';
const LOCALE_VARIABLES = ['LANGUAGE', ...CATEGORIES.split(' ').map((category) => `LC_${category}`)];

/** Parts the variables from whatever a profile prints. */
const MARK = '--brine-environment--';

/** What the user's profile sets. Tools such as rbenv and nvm are on the PATH only through it. */
async function loginVariables(context: Context, user: string, shell: string): Promise<Variables> {
  if (process.geteuid?.() !== 0 || !which('su')) return {};
  const script = `printf %s ${MARK}; env -0; printf %s ${MARK}`;
  const { stdout, stderr } = await context
    .derive({ runas: undefined })
    .exec(['su', '-s', shell, '-l', '-c', script, '--', user], { cwd: '/', timeoutSeconds: 60 });
  const listing = stdout.toString().split(MARK)[1];
  if (listing === undefined) context.log.warning(`Cannot read the login environment of '${user}': ${stderr}`.trim());
  const pairs = (listing ?? '').split('\0').map((line) => /^([^=]+)=(.*)$/s.exec(line)?.slice(1));
  return Object.fromEntries(pairs.filter((pair) => pair !== undefined));
}

/** The variables that a user's command gets on top of the daemon's own. */
export async function commandVariables(context: Context, settings: Settings, shell: string): Promise<Variables> {
  const inherited = settings.clean_env ? {} : process.env;
  const locale = LOCALE_VARIABLES.map((name) => [name, settings.reset_system_locale === false ? inherited[name] : 'C']);
  const variables: Variables = {
    // With it, a command could speak to systemd in the daemon's name.
    NOTIFY_SOCKET: undefined,
    ...Object.fromEntries(locale),
    ...(settings.runas === undefined ? {} : await loginVariables(context, settings.runas, shell)),
    ...settings.env,
  };
  if (settings.prepend_path) variables.PATH = `${settings.prepend_path}:${variables.PATH ?? searchPath().join(':')}`;
  return variables;
}
