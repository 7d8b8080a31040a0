import { Dict, str } from '@brine/value';
import {
  anything,
  duration,
  either,
  flag,
  integer,
  kind,
  listOf,
  mapping,
  oneOf,
  option,
  optional,
  port,
  text,
  textLike,
  unlisted,
} from '../kinds.ts';
import { masterList } from '../master-address.ts';

export const minionId = textLike('a name without slashes or control characters', /^(?!\.\.?$)[^/\\\p{Cc}]{0,255}$/u);
const fingerprint = textLike('a fingerprint such as ba:30:65:...', /^([\da-f]{2}(:[\da-f]{2})+)?$/i);

const returners = kind('names, as a list or separated by commas', (value) => {
  const items = [value || []].flat();
  return items.every((item) => typeof item === 'string')
    ? items.flatMap((item) => item.match(/[^,\s]+/g) ?? [])
    : undefined;
});
// Salt takes any other true value, such as `state.highstate`, for a highstate.
const startupStates = kind('highstate, sls or top', (value) => {
  if (value === 'sls' || value === 'top') return value;
  return value === true || /^(state\.)?(highstate|apply)$/.test(str(value)) ? 'highstate' : value ? undefined : '';
});

export const IDENTITY_OPTIONS = {
  id: option(minionId, '', "The minion's name. Otherwise the `minion_id` file, and failing that the host's full name."),
  id_function: optional(
    either(text, mapping),
    "The function that gives the id in the place of the host's name, or a mapping of it to its arguments.",
  ),
  append_domain: optional(minionId, 'A domain added to an id that does not end in it.'),
  minion_id_caching: option(flag, true, 'Whether the `minion_id` file is read and written.'),
  minion_id_lowercase: option(flag, false, "Whether an id made from the host's name is put in lower case."),
  minion_id_remove_domain: option(
    either(flag, text),
    false,
    "The domain to cut from an id made from the host's name. True cuts any.",
  ),
};

export const LINK_OPTIONS = {
  master: option(masterList, 'salt', 'The master, or a list of them.'),
  master_port: option(port, 4506, 'The port of a master that is given without one.'),
  master_type: option(oneOf(['str', 'failover', 'disable']), 'str', '`disable` runs without any master.'),
  random_master: option(flag, false, 'Whether a list of masters is tried in a random order.'),
  master_shuffle: option(flag, false, 'The older name of `random_master`.'),
  master_failback: option(
    flag,
    false,
    'Whether, under `failover`, the minion goes back to the first master once that answers.',
  ),
  master_failback_interval: option(duration('seconds'), 0, 'How often it looks. With 0, `master_alive_interval`.'),
  master_alive_interval: option(duration('seconds'), 0, 'The default of `master_failback_interval`. With 0, a minute.'),
  random_startup_delay: option(
    duration('seconds'),
    0,
    'The longest random pause before the daemon dials or runs `startup_states`.',
  ),
  autosign_grains: optional(
    listOf(text),
    'The grains that the master may accept the key by, with `autosign_grains_dir`.',
  ),
  master_finger: option(fingerprint, '', "The fingerprint that the master's key must have."),
  verify_master_pubkey_sign: option(
    flag,
    false,
    "Whether the master's key must come with a signature, at each connection.",
  ),
  master_sign_key_name: option(text, 'master_sign', 'The public key in `pki_dir` that checks it, without `.pub`.'),
  invite: optional(text, 'The token that `brine join` was given.'),
  file_client: option(oneOf(['remote', 'local']), 'remote', "Whether states and pillar are the master's or local."),
  use_master_when_local: option(flag, false, 'Whether `salt-call` uses the master although files are local.'),
  acceptance_wait_time: option(
    duration('seconds'),
    10,
    'The longest pause before a rejected or denied key is offered again.',
  ),
  auth_timeout: option(duration('seconds'), 5, 'How long one attempt may take.'),
};

export const EXECUTION_OPTIONS = {
  schedule: option(mapping, new Dict(), 'Functions that the minion runs by itself.'),
  schedule_returner: unlisted(option(returners, [], 'The returners that get the result of every scheduled job.')),
  return: unlisted(option(returners, [], 'The returners that get the result of every other job.')),
  beacons: option(mapping, new Dict(), 'What the minion watches, and reports as events.'),
  startup_states: option(startupStates, '', 'The state run that the daemon begins with.'),
  sls_list: option(listOf(text), [], 'The SLS files of `startup_states: sls`.'),
  top_file: option(text, '', 'The top file of `startup_states: top`.'),
  state_events: option(flag, false, 'Whether an event is sent as each state ends.'),
  start_event_grains: option(listOf(text), [], "The grains that go into the minion's start event."),
  enable_legacy_startup_events: option(flag, true, 'Whether the start event is also fired as `minion_start`.'),
  mine_enabled: option(flag, true, 'Whether the daemon runs `mine_functions` by itself.'),
  mine_interval: option(duration('minutes'), 60, 'How often it runs `mine_functions`. 0 is only when it connects.'),
  mine_functions: optional(anything, 'The functions whose results it publishes, beside those in its pillar.'),
  sudo_user: option(text, '', 'The account that jobs run as, through sudo.'),
  process_count_max: option(integer(-1), -1, 'The most jobs that run at once. -1 and 0 are no limit.'),
  undo_max_bytes: unlisted(
    option(integer(0), 256 * 2 ** 20, 'How much it keeps in order to undo state runs. 0 keeps nothing.'),
  ),
  undo_keep_seconds: unlisted(option(integer(0), 7 * 86_400, 'How long a state run can be undone.')),
  spool_max_bytes: unlisted(
    option(integer(1), 2 ** 30, 'The size of undelivered results past which jobs are refused.'),
  ),
  file_cache_max_bytes: unlisted(
    option(integer(0), 2 * 2 ** 30, "How much of the master's files it keeps, beside those that running jobs use."),
  ),
  cmd_safe: option(flag, true, 'Whether `cmd` functions called from states need `python_shell` to use a shell.'),
};

export const GRAIN_OPTIONS = {
  grains: option(mapping, new Dict(), 'Grains that win over all others.'),
  grains_deep_merge: option(
    flag,
    false,
    'Whether the values of the option `grains` merge into mappings instead of replacing them.',
  ),
  grains_refresh_every: option(
    duration('minutes'),
    0,
    'How often the daemon collects its grains again, and its pillar if they have changed. 0 is never.',
  ),
  enable_fqdns_grains: option(flag, false, 'Whether `fqdns` is filled in, by reverse DNS.'),
  enable_gpu_grains: option(flag, true, 'Whether `gpus` is filled in.'),
  server_id_use_crc: option(either(flag, text), false, 'The checksum that `server_id` is made with.'),
};
