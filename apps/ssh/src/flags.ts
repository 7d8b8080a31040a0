import {
  COMMON_FLAGS,
  COMPOUND_FLAG,
  complain,
  configRequest,
  type Given,
  numberFlag,
  OUTPUT_FLAGS,
  openLogFor,
  outputOverrides,
  readTarget,
  TARGET_FLAGS,
} from '@brine/command';
import type { MasterConfig } from '@brine/config';
import type { PlainRecord } from '@brine/value';
import { makeKey } from './connection/key-deploy.ts';
import { Controller } from './controller.ts';
import { loadSshConfig } from './folders.ts';
import { type Host, ownKey } from './roster/host.ts';
import { Roster } from './roster/roster.ts';

/** Which hosts, and how to reach them. */
export const HOST_FLAGS = {
  roster: { names: '--roster KIND', doc: 'flat, dir, sshconfig or ansible. Default: flat.' },
  roster_file: { names: '--roster-file FILE', doc: 'The roster. Default: roster, in the configuration folder.' },
  ssh_max_procs: { names: '--max-procs COUNT', doc: 'How many hosts to work on at a time. Default: 25.' },
  ssh_user: { names: '--user NAME', doc: 'The user to log in as. Default: root.' },
  ssh_priv: { names: '--priv FILE', doc: 'The private key.' },
  ssh_priv_passwd: { names: '--priv-passwd TEXT', doc: 'Its passphrase, which other users can then see.' },
  ssh_passwd: { names: '--passwd TEXT', doc: 'The password for logins and sudo, which other users can then see.' },
  ssh_askpass: { names: '--askpass', doc: 'Ask for that password.' },
  ssh_key_deploy: { names: '--key-deploy', doc: "Add the public key to the login user's authorized_keys." },
  ssh_identities_only: { names: '--identities-only', doc: "Leave out the agent's other keys." },
  ssh_sudo: { names: '--sudo', doc: 'Run functions through sudo.' },
  ignore_host_keys: { names: '-i --ignore-host-keys', doc: 'Take a host key that is not known.' },
  no_host_keys: { names: '--no-host-keys', doc: 'Neither check nor remember host keys.' },
  ssh_options: {
    names: '--ssh-option OPTION',
    doc: 'An option for ssh, as Name=value. May be repeated.',
    repeats: true,
  },
  ssh_remote_port_forwards: { names: '--remote-port-forwards LIST', doc: "Values for ssh's -R, separated by commas." },
  ssh_run_pre_flight: {
    names: '--pre-flight',
    doc: "Run the roster's ssh_pre_flight, also on a host that has had it.",
  },
  ssh_wipe: { names: '-w --wipe', doc: 'Remove the runtime from each host afterwards.' },
  pcre: TARGET_FLAGS.pcre,
  list: TARGET_FLAGS.list,
  nodegroup: { ...TARGET_FLAGS.nodegroup, doc: 'The target is one of ssh_list_nodegroups or nodegroups.' },
  grain: { ...TARGET_FLAGS.grain, refused: "salt-ssh knows only the roster's ids" },
  range: TARGET_FLAGS.range,
  ...COMPOUND_FLAG,
  ...OUTPUT_FLAGS,
  ...COMMON_FLAGS,
} as const;

type HostFlags = Given<typeof HOST_FLAGS>;

export async function readConfig(given: HostFlags, overrides: PlainRecord = {}): Promise<MasterConfig> {
  const typed = given.ssh_askpass ? await (await import('@brine/command/ask')).ask(['password']) : {};
  return loadSshConfig(
    configRequest(given, {
      ...outputOverrides(given),
      roster: given.roster,
      roster_file: given.roster_file,
      ssh_max_procs: numberFlag('--max-procs', given.ssh_max_procs),
      ssh_user: given.ssh_user,
      ssh_priv: given.ssh_priv,
      ssh_priv_passwd: given.ssh_priv_passwd,
      ssh_passwd: typed.password ?? given.ssh_passwd,
      ssh_identities_only: given.ssh_identities_only,
      ssh_sudo: given.ssh_sudo,
      ignore_host_keys: given.ignore_host_keys,
      no_host_keys: given.no_host_keys,
      ssh_options: given.ssh_options,
      ssh_remote_port_forwards: given.ssh_remote_port_forwards,
      ssh_run_pre_flight: given.ssh_run_pre_flight,
      ssh_wipe: given.ssh_wipe,
      ...overrides,
    }),
  );
}

/** The hosts that the command line names. `unknown` have been complained of. */
export async function openTarget(
  text: string | undefined,
  given: HostFlags,
  config: MasterConfig,
): Promise<{ hosts: Host[]; unknown: string[]; controller: Controller }> {
  const { target, targetType } = readTarget(text, given);
  const sink = openLogFor('salt-ssh', config.settings, given.log_file !== undefined);
  if (given.ssh_key_deploy && !config.settings.ssh_priv) await makeKey(ownKey(config));
  const login = targetType === 'glob' ? Roster.ofLogin(target, config) : undefined;
  const roster = login ?? (await Roster.load(config, sink));
  const { hosts, unknown } = roster.match(login ? '*' : target, targetType);
  for (const id of unknown) complain(`${id}: the roster has no host with this id`);
  const controller = new Controller({ config, roster, sink, onLog: complain, deploysKey: given.ssh_key_deploy });
  return { hosts, unknown, controller };
}
