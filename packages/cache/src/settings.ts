// The master's options that choose a store. @brine/config declares and checks them.

type Optional<Name extends string> = Record<Name, string | undefined>;

type RedisText = 'username' | 'password' | 'unix_socket_path' | 'sentinel_password';
type RedisFile = 'ssl_ca_certs' | 'ssl_certfile' | 'ssl_keyfile';

export interface RedisSettings extends Optional<`cache.redis.${RedisText | RedisFile}`> {
  'cache.redis.host': string;
  'cache.redis.port': number;
  'cache.redis.db': number;
  'cache.redis.prefix': string;
  'cache.redis.ssl': boolean;
  'cache.redis.sentinels': string[];
  'cache.redis.sentinel_master': string;
}

export interface EtcdSettings
  extends Optional<`etcd.${'username' | 'password' | 'ca' | 'ca_cert' | 'client_cert' | 'client_key'}`> {
  'etcd.host': string[];
  'etcd.port': number;
  'etcd.protocol': 'http' | 'https';
  'etcd.path_prefix': string;
  'etcd.compact': boolean;
}

export interface StoreSettings extends RedisSettings, EtcdSettings {
  cache: 'sqlite' | 'redis' | 'etcd';
  data_dir: string;
}

export interface MasterStoreSettings extends StoreSettings {
  pki_dir: string;
}
