// A container's arguments, and where each goes in the Engine API.
import { type Args, type Param, param } from '@brine/sdk';
import { splitWords } from '@brine/sdk/words';
import { str, type Value } from '@brine/value';
import type { Json, JsonObject } from './engine.ts';
import * as input from './input.ts';

export type Section = 'Config' | 'HostConfig';
export type Settings = Record<Section, JsonObject>;

export interface Field {
  section: Section;
  key: string;
  param: Param<Json | undefined>;
}

const inSection =
  (section: Section) =>
  (key: string, declared: Param<Json | undefined>, ...aliases: string[]): Field => ({
    section,
    key,
    param: declared.optional().alias(...aliases),
  });
const config = inSection('Config');
const host = inSection('HostConfig');

const { text, flag, int } = param;
const list = (doc: string, read: (value: Value) => Json = input.words): Param<Json> => param.custom('list', doc, read);
const map = (doc: string, read: (value: Value) => Json): Param<Json> => param.custom('mapping', doc, read);
const size = (doc: string): Param<Json> => param.custom('size', doc, input.bytes);
const command = (doc: string): Param<Json> =>
  param.custom('text or list', doc, (value) => (Array.isArray(value) ? value.map(str) : splitWords(str(value))));
const joined = (separator: string) => (value: Value) =>
  input.pairs(value, separator).map(([key, one]) => key + separator + str(one));
const rates = input.perDevice('Rate');

export const FIELDS: Record<string, Field> = {
  command: config('Cmd', command('The command.'), 'cmd'),
  domainname: config(
    'Domainname',
    param.custom('text', 'The domain name.', (value) => input.words(value).join(' ')),
  ),
  entrypoint: config('Entrypoint', command('The entry point.')),
  environment: config('Env', map('Environment variables.', joined('=')), 'env'),
  healthcheck: config('Healthcheck', map('`test`, `retries`, and times in nanoseconds.', input.healthcheck)),
  hostname: config('Hostname', text('The host name.')),
  labels: config('Labels', input.labelsParam, 'label'),
  mac_address: config('MacAddress', text('The MAC address.')),
  network_disabled: config('NetworkDisabled', flag('Give it no network.')),
  ports: config(
    'ExposedPorts',
    list('Ports to expose.', (value) => input.setOf(input.words(value).flatMap(input.containerPorts))),
    'expose',
  ),
  stdin_open: config('OpenStdin', flag('Keep its input open.'), 'interactive'),
  stop_signal: config('StopSignal', text('The signal that stops it.')),
  stop_timeout: config('StopTimeout', int('Seconds that it has to stop.')),
  tty: config('Tty', flag('Give it a terminal.')),
  user: config('User', text('The user that it runs as.')),
  volumes: config(
    'Volumes',
    list('Paths that get a volume.', (value) => input.setOf(input.words(value))),
    'volume',
  ),
  working_dir: config('WorkingDir', text('The working directory.'), 'workdir'),

  auto_remove: host('AutoRemove', flag('Remove it when it exits.'), 'rm'),
  binds: host('Binds', list('Mounts, as `source:target[:options]`.', input.binds)),
  blkio_weight: host('BlkioWeight', int('Its share of block I/O.')),
  blkio_weight_device: host('BlkioWeightDevice', list('That share, as `device:weight`.', input.perDevice('Weight'))),
  cap_add: host('CapAdd', list('Capabilities to add.')),
  cap_drop: host('CapDrop', list('Capabilities to drop.')),
  cgroup_parent: host('CgroupParent', text('The control group above its own.')),
  cgroupns: host('CgroupnsMode', text('Its cgroup namespace.')),
  cpu_period: host('CpuPeriod', int('The CPU period, in microseconds.')),
  cpu_quota: host('CpuQuota', int('Its CPU time in each period.')),
  cpu_shares: host('CpuShares', int('Its share of the CPU.')),
  cpuset_cpus: host('CpusetCpus', text('The CPUs that it may use.'), 'cpuset'),
  cpuset_mems: host('CpusetMems', text('The memory nodes that it may use.')),
  device_cgroup_rules: host('DeviceCgroupRules', list('Rules for access to devices.')),
  device_read_bps: host('BlkioDeviceReadBps', list('Bytes read a second, as `device:size`.', rates)),
  device_read_iops: host('BlkioDeviceReadIOps', list('Reads a second, as `device:count`.', rates)),
  device_write_bps: host('BlkioDeviceWriteBps', list('Bytes written a second, as `device:size`.', rates)),
  device_write_iops: host('BlkioDeviceWriteIOps', list('Writes a second, as `device:count`.', rates)),
  devices: host('Devices', list('Devices, as `host[:container[:permissions]]`.', input.devices)),
  dns: host('Dns', list('Name servers.')),
  dns_opt: host('DnsOptions', list('Options of the resolver.'), 'dns_option'),
  dns_search: host('DnsSearch', list('Search domains.')),
  extra_hosts: host('ExtraHosts', list('Entries of /etc/hosts, as `name:address`.', joined(':'))),
  group_add: host('GroupAdd', list('Further groups.')),
  init: host('Init', flag('Run an init process in it.')),
  ipc_mode: host('IpcMode', text('Its IPC namespace.'), 'ipc'),
  isolation: host('Isolation', text('The isolation technology.')),
  links: host('Links', list('Links, as `container:alias`.', input.links)),
  log_config: host('LogConfig', map('`Type` and `Config`, instead of `log_driver` and `log_opt`.', input.apiKeys)),
  mem_limit: host('Memory', size('The memory limit.'), 'memory'),
  mem_reservation: host('MemoryReservation', size('The soft memory limit.')),
  mem_swappiness: host('MemorySwappiness', int('Its swappiness.')),
  memswap_limit: host('MemorySwap', size('The limit of memory and swap.'), 'memory_swap'),
  nano_cpus: host('NanoCpus', int('Its CPU quota, in billionths of a CPU.')),
  network_mode: host('NetworkMode', text('`bridge`, `host`, `none`, `container:NAME` or a network.')),
  oom_kill_disable: host('OomKillDisable', flag('Keep the OOM killer from it.')),
  oom_score_adj: host('OomScoreAdj', int('Its OOM score adjustment.')),
  pid_mode: host('PidMode', text('Its process namespace.')),
  pids_limit: host('PidsLimit', int('The most processes.')),
  port_bindings: host('PortBindings', list('As `[[ip:]host:]container[/udp]`.', input.portBindings), 'publish'),
  privileged: host('Privileged', flag('Give it all privileges.')),
  publish_all_ports: host('PublishAllPorts', flag('Publish every exposed port.'), 'publish_all'),
  read_only: host('ReadonlyRootfs', flag('Mount its root read-only.')),
  restart_policy: host('RestartPolicy', param.custom('text', 'As `policy[:retries]`.', input.restartPolicy), 'restart'),
  runtime: host('Runtime', text('The OCI runtime.')),
  security_opt: host('SecurityOpt', list('Security options.'), 'security_opts'),
  shm_size: host('ShmSize', size('The size of /dev/shm.')),
  storage_opt: host('StorageOpt', map('Options of the storage driver.', input.optionMap)),
  sysctls: host('Sysctls', map('Kernel settings.', input.textMap), 'sysctl'),
  tmpfs: host(
    'Tmpfs',
    map('Paths that get a tmpfs, with its options.', (value) =>
      Object.fromEntries(input.pairs(value, ':', '').map(([path, options]) => [path, str(options ?? '')])),
    ),
  ),
  ulimits: host('Ulimits', list('Limits, as `name=soft[:hard]`.', input.ulimits), 'ulimit'),
  userns_mode: host('UsernsMode', text('Its user namespace.'), 'user_ns_mode'),
  uts_mode: host('UTSMode', text('Its UTS namespace.')),
  volume_driver: host('VolumeDriver', text('The driver of its volumes.')),
  volumes_from: host('VolumesFrom', list('Containers whose volumes it shares.')),
};

export const settingParams = {
  ...Object.fromEntries(Object.entries(FIELDS).map(([name, field]) => [name, field.param])),
  log_driver: text('The logging driver.').optional(),
  log_opt: input.optionsParam('Options of the logging driver.'),
  detach: param.ignored('A container always runs apart from the job.'),
  other: input.otherParam,
};

export type SettingArgs = Args<typeof settingParams>;

/** The docker formula skips `ports`. Exposing them anyway would replace each container that Salt made. */
function exposesBindings(skipped: Value): boolean {
  if (typeof skipped === 'boolean' || skipped === null) return !skipped;
  return !input.words(skipped).some((name) => ['ports', 'expose', 'port_bindings'].includes(name));
}

export function settingsOf(args: SettingArgs & { skip_translate?: Value }): Settings {
  input.refuseOthers(args.other);
  const settings: Settings = { Config: {}, HostConfig: {} };
  for (const [name, { section, key }] of Object.entries(FIELDS)) {
    settings[section][key] = (args as Record<string, unknown>)[name] as Json | undefined;
  }
  const { Config, HostConfig } = settings;
  if (args.log_driver || args.log_opt) HostConfig.LogConfig ??= { Type: args.log_driver, Config: args.log_opt };
  const published =
    exposesBindings(args.skip_translate ?? null) && input.setOf(Object.keys(HostConfig.PortBindings ?? {}));
  Config.ExposedPorts = { ...(Config.ExposedPorts as JsonObject), ...published };
  return settings;
}
