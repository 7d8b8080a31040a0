import { Dict } from '@brine/value';
import { parseAddress } from '@brine/value/ip';
import {
  duration,
  either,
  flag,
  integer,
  kind,
  listOf,
  mapping,
  mappingOf,
  oneOf,
  option,
  optional,
  path,
  port,
  regex,
  text,
  unlisted,
} from '../kinds.ts';

const address = kind('an IP address', (value) =>
  typeof value === 'string' ? parseAddress(value.replace(/^\[(.*)\]$/, '$1'))?.toString() : undefined,
);
const acl = mappingOf(listOf(either(text, mapping)));

export const LISTENER_OPTIONS = {
  interface: option(address, '0.0.0.0', 'The address to listen on.'),
  ret_port: option(port, 4506, 'The port that minions connect to.'),
  publish_port: option(port, 4505, 'The port on which stock Salt minions get their jobs.'),
  salt_minions: unlisted(option(flag, false, "Whether stock Salt minions are served too, in Salt's protocol.")),
  minimum_auth_version: unlisted(
    option(integer(0), 2, "The oldest version of Salt's protocol that is served: 2 or 3."),
  ),
  request_server_ttl: unlisted(
    option(integer(0), 0, "The greatest age, in seconds, of a stock minion's request in protocol 3. 0 is no limit."),
  ),
  publish_signing_algorithm: option(
    oneOf(['PKCS1v15-SHA1', 'PKCS1v15-SHA224']),
    'PKCS1v15-SHA1',
    'How jobs for stock minions are signed. Those in FIPS mode need SHA224.',
  ),
  zmq_filtering: option(flag, false, 'Set it if the stock minions have it set.'),
  link_timeout: unlisted(option(integer(1), 27, 'The seconds of silence after which a minion counts as offline.')),
  max_minions: option(integer(0), 0, 'The most minions that may be connected. 0 is no limit.'),
};

export const ACCESS_OPTIONS = {
  file_recv: option(flag, false, 'Whether minions may send files with `cp.push`.'),
  file_recv_max_size: option(integer(0), 100, 'The megabytes that such a file may have.'),
  auto_accept: option(flag, false, 'Whether every new key is accepted.'),
  autosign_file: optional(path, 'A file of ids, globs or regular expressions whose keys are accepted.'),
  autosign_grains_dir: optional(
    path,
    "A folder of files that are named after grains. A key is accepted if its minion's `autosign_grains` has a line of one.",
  ),
  autoreject_file: optional(
    path,
    'A file of ids, globs or regular expressions whose keys are rejected. It wins over `autosign_file`.',
  ),
  max_pending_keys: unlisted(option(integer(0), 10_000, 'The most keys that may wait for a decision.')),
  publisher_acl: option(acl, new Dict(), 'What other local users may run, and where.'),
  mine_get: optional(mappingOf(listOf(regex)), 'Patterns of ids, each with the names in the mine that they may read.'),
  trusted_grains: unlisted(option(listOf(text), ['pid'], 'Grains that may change without approval.')),
  fileserver_links_outside_roots: unlisted(option(flag, false, 'Whether a link may lead out of `file_roots`.')),
};

export const JOB_OPTIONS = {
  job_cache: option(flag, true, 'With False, a job and its results are deleted a minute or two after it has ended.'),
  keep_jobs_seconds: option(duration('seconds'), 86_400, 'How long jobs and results are kept. 0 is no limit.'),
  keep_jobs: option(duration('hours'), 24, 'The older form of `keep_jobs_seconds`, in hours.'),
  job_cache_max_bytes: unlisted(option(integer(1), 4 * 2 ** 30, 'The size past which the oldest jobs are dropped.')),
  gather_job_timeout: option(duration('seconds'), 10, 'How long to wait when asking minions about their jobs.'),
  plan_expiry: unlisted(option(integer(1), 86_400, 'The seconds for which a saved plan can be applied.')),
  plan_approval: unlisted(option(flag, false, 'Whether a second user must approve a plan before it is applied.')),
  plan_max_bytes: unlisted(option(integer(0), 64 * 2 ** 20, "How much of a tree's content a plan keeps a copy of.")),
  plan_file_roots: unlisted(
    option(listOf(path), [], "The folders within which others than the master's administrators may use `--file-root`."),
  ),
  show_jid: option(flag, false, 'Whether `salt` prints the job id.'),
  cli_summary: option(flag, false, 'Whether `salt` ends with a count of the minions that answered.'),
};
