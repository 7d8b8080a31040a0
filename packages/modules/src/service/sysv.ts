import { readdirSync, readFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { errorCode, searchPath, unlessMissingSync, which, withTemporaryFolder } from '@brine/runtime';
import { type Context, ExecutionError, runChecked } from '@brine/sdk';
import { isRestart, type Service, type ServiceManager } from './manager.ts';

const SCRIPTS = '/etc/init.d';
const entries = (folder: string): string[] => unlessMissingSync(() => readdirSync(folder)) ?? [];

export const hasScript = (name: string): boolean => which(join(SCRIPTS, name)) !== undefined;

export function scriptBoot(name: string): Service['boot'] {
  const links = [...'S2345'].flatMap((level) => entries(`/etc/rc${level}.d`));
  return links.some((link) => /^S\d\d/.test(link) && link.slice(3) === name) ? 'enabled' : 'disabled';
}

/** In a clean environment, as at boot. The output goes to a file, because a daemon may keep a pipe open for ever. */
function runScript(context: Context, name: string, verb: string): Promise<{ code: number; output: string }> {
  return withTemporaryFolder('brine-service-', async (folder) => {
    const log = join(folder, 'output');
    const env = { PATH: searchPath('').join(':'), LANG: process.env.LANG };
    const argv = ['/bin/sh', '-c', 'exec "$@" >"$0" 2>&1', log, join(SCRIPTS, name), verb];
    const { code } = await context.exec(argv, { cleanEnv: true, env, cwd: '/' });
    return { code, output: (await readFile(log, 'utf8')).trim() };
  });
}

function commandLine(pid: string): string {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ').trim();
  } catch (error) {
    if (errorCode(error) === 'ENOENT' || errorCode(error) === 'ESRCH') return '';
    throw error;
  }
}

export async function anyProcessMatches(signature: string): Promise<boolean> {
  const pattern = (await import('@brine/value/regex')).compileRegex(signature);
  // The signature may be on the command line of salt-call, and of the shell or sudo that ran it.
  const others = entries('/proc').filter((pid) => /^\d+$/.test(pid) && ![process.pid, process.ppid].includes(+pid));
  return others.map(commandLine).some((line) => line !== '' && pattern.search(line) !== undefined);
}

const scripts = (): string[] => entries(SCRIPTS).filter(hasScript);

export const sysv: ServiceManager = {
  offline: false,
  // A script may return before its daemon has written the pid file that `status` reads.
  settleMs: 3000,

  async read(context, name, signature) {
    if (!hasScript(name)) return undefined;
    const alive = signature
      ? await anyProcessMatches(signature)
      : (await runScript(context, name, 'status')).code === 0;
    return { activity: alive ? 'running' : 'stopped', boot: scriptBoot(name), stale: false };
  },

  list: async () => new Map(scripts().map((name) => [name, scriptBoot(name)])),

  async running(context) {
    const names: string[] = [];
    for (const name of scripts()) if ((await runScript(context, name, 'status')).code === 0) names.push(name);
    return names;
  },

  async act(context, name, action) {
    if (context.agent.afterJob && isRestart(action) && name === 'salt-minion') {
      return context.agent.afterJob([join(SCRIPTS, name), action]);
    }
    const { code, output } = await runScript(context, name, action);
    if (code !== 0)
      throw new ExecutionError(`'${SCRIPTS}/${name} ${action}' exited with ${code}${output && `: ${output}`}`);
  },

  async setEnabled(context, name, enabled) {
    if (which('update-rc.d')) {
      // Neither of the other two works on a script that has no links yet.
      await runChecked(context, ['update-rc.d', name, 'defaults']);
      await runChecked(context, ['update-rc.d', name, enabled ? 'enable' : 'disable']);
    } else {
      await runChecked(context, ['chkconfig', name, enabled ? 'on' : 'off']);
    }
  },

  rereadDefinitions: async () => {},
};
