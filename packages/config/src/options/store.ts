import { flag, integer, listOf, oneOf, option, optional, path, port, text, textLike, unlisted } from '../kinds.ts';

const name = textLike('some text', /./);
const host = textLike('a host, not a URL', /^[^/\s,]+$/);

export const STORE_OPTIONS = {
  cache: option(
    oneOf(['sqlite', 'redis', 'etcd'], { localfs: 'sqlite', valkey: 'redis', etcd3: 'etcd' }),
    'sqlite',
    'Where keys, minion data, the mine and jobs are kept.',
  ),
  'cache.redis.host': unlisted(option(host, 'localhost', 'The Redis or Valkey server.')),
  'cache.redis.port': unlisted(option(port, 6379, 'Its port.')),
  'cache.redis.unix_socket_path': optional(path, "The server's Unix socket, in place of a host and port."),
  'cache.redis.db': unlisted(option(integer(0), 0, 'The number of the database.')),
  'cache.redis.prefix': unlisted(option(name, 'brine:', "What the names of Brine's keys start with.")),
  'cache.redis.username': optional(text, 'The ACL user.'),
  'cache.redis.password': optional(text, 'The password.'),
  'cache.redis.ssl': unlisted(option(flag, false, 'Whether to use TLS.')),
  'cache.redis.ssl_ca_certs': optional(path, "The authorities to trust, in place of Node's own list."),
  'cache.redis.ssl_certfile': optional(path, "The master's client certificate."),
  'cache.redis.ssl_keyfile': optional(path, 'Its private key.'),
  'cache.redis.sentinels': unlisted(option(listOf(host), [], 'Sentinels to ask for the server, each `host:port`.')),
  'cache.redis.sentinel_master': unlisted(option(name, 'mymaster', "The server's name at the sentinels.")),
  'cache.redis.sentinel_password': optional(text, "The sentinels' password."),
  'etcd.host': unlisted(
    option(listOf(host), ['127.0.0.1'], 'One member of etcd or several, each `host` or `host:port`.'),
  ),
  'etcd.port': unlisted(option(port, 2379, 'The port of each member that is given without one.')),
  'etcd.protocol': unlisted(option(oneOf(['http', 'https']), 'http', '`https` is TLS.')),
  'etcd.path_prefix': unlisted(option(name, '/brine', "What the names of Brine's keys start with.")),
  'etcd.username': optional(text, 'The user, where etcd asks for one.'),
  'etcd.password': optional(text, 'The password.'),
  'etcd.ca': optional(path, "The authorities to trust, in place of Node's own list."),
  'etcd.ca_cert': optional(path, 'Another name for `etcd.ca`.'),
  'etcd.client_cert': optional(path, "The master's client certificate."),
  'etcd.client_key': optional(path, 'Its private key.'),
  'etcd.compact': unlisted(option(flag, true, "Whether the master drops etcd's history after five minutes.")),
};
