// What a daemon logs as it starts, and `brine check` reports as blocking a move. Both read it here.
import { isDict, str, type Value } from '@brine/value';
import { BACKENDS, backendsIn } from './git.ts';

/** The ways to log in that `external_auth` may name. */
const LOGIN_BACKENDS = ['pam', 'ldap', 'file'] as const;

interface Limit {
  side?: 'master' | 'minion';
  /** What of the value cannot be served, if anything. */
  problem(value: Value): string | undefined;
  /** Whether that leaves the daemon nothing to work with, so that it does not start. */
  stops?(value: Value): boolean;
}

function lacking(option: string, named: Value[], known: readonly string[]): string | undefined {
  const others = named.map(str).filter((name) => !known.includes(name));
  if (others.length === 0) return undefined;
  return `Brine does not have the ${option} ${others.join(', ')}. It has ${new Intl.ListFormat('en').format(known)}.`;
}

/** Options that Brine honours, though not with every value that Salt takes. */
export const LIMITED_OPTIONS: Record<string, Limit> = {
  external_auth: {
    side: 'master',
    problem: (value) => lacking('external_auth', isDict(value) ? [...value.keys()] : [], LOGIN_BACKENDS),
  },
  transport: { side: 'master', problem: (value) => lacking('transport', [value], ['zeromq', 'tcp']) },
  fileserver_backend: {
    problem: (value) => lacking('fileserver_backend', backendsIn(value), BACKENDS),
    stops: (value) => !backendsIn(value).some((name) => BACKENDS.includes(name)),
  },
};

interface Loss {
  /** It completes "Brine does not honour OPTION, so ...". */
  so: string;
  side?: 'master' | 'minion';
  /** Whether a value asks for it. Otherwise any does that is not empty or False. */
  asks?(value: Value): boolean;
}

const unloaded = (kind: string): Loss => ({ so: `the ${kind} in those folders would not be loaded` });
const NO_SYNDIC = 'minions below a syndic would be out of reach (see docs/masters.md)';

/** Those of the ignored options that a site cannot lose without noticing. The rest only tune Salt. */
export const LOST_OPTIONS: Record<string, Loss> = {
  transport_opts: { side: 'master', so: 'minions on the further transports could not connect' },
  order_masters: { side: 'master', so: NO_SYNDIC },
  syndic_master: { side: 'master', so: NO_SYNDIC },
  cluster_id: { side: 'master', so: 'the masters would not form a cluster (see docs/masters.md)' },
  rest_tornado: { side: 'master', so: 'the API would not be served (use rest_cherrypy)' },
  eauth_acl_module: { side: 'master', so: 'logins would not get their rules from it' },
  open_mode: { side: 'master', so: 'new and changed keys would wait to be accepted' },
  enable_ssh_minions: { side: 'master', so: "salt would not reach the roster's hosts" },
  range_server: { side: 'master', so: 'range targets would fail' },
  thorium_roots: { so: 'Thorium would not run' },
  reactor: { side: 'minion', so: "the minion's own reactions would not run" },
  metadata_server_grains: { side: 'minion', so: 'those grains would be missing' },
  snapper_states: { side: 'minion', so: 'no snapshots would be taken around state runs' },
  source_address: { side: 'minion', so: 'the minion would connect from another address' },
  source_interface_name: { side: 'minion', so: 'the minion would connect from another address' },
  render_dirs: unloaded('renderers'),
};
