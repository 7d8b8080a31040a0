import { Dict } from '@brine/value';
import {
  either,
  flag,
  integer,
  type Kind,
  listOf,
  mapping,
  mappingOf,
  option,
  optional,
  path,
  port,
  text,
  textLike,
  unlisted,
} from '../kinds.ts';

const urlPathText = textLike('the path of a URL', /^[\w./~-]*$/);
/** With a slash in front and none behind, so the root is empty. */
const urlPath: Kind<string> = {
  expects: urlPathText.expects,
  read: (value) => `/${urlPathText.read(value)}/`.replace(/\/+/g, '/').slice(0, -1),
};
const origin = textLike('an origin such as https://gui.example.com', /^https?:\/\/[^/*\s]+$/);

export const API_OPTIONS = {
  external_auth: option(
    mappingOf(mapping),
    new Dict(),
    'Who may log in through pam, ldap or file, and what they may run.',
  ),
  permissive_acl: option(flag, false, "Whether the rules under '*' also go to users who have their own."),
  'auth.pam.service': unlisted(option(text, 'login', 'The PAM service that checks passwords.')),
  token_expire: option(integer(1), 43_200, 'The seconds that a token lasts.'),
  token_file: unlisted(option(path, '~/.salt_token', 'Where `salt -T` keeps a token.')),
  token_expire_user_override: option(
    either(flag, mappingOf(listOf(text))),
    false,
    'Whether a login may choose that time, or by back end the users who may.',
  ),
  netapi_enable_clients: option(listOf(text), [], 'The clients that `salt-api` offers, such as local and runner.'),
  rest_cherrypy: optional(mapping, 'The settings of `salt-api`.'),
  api_logfile: option(path, '/var/log/salt/api', 'The log of `salt-api`.'),
  api_pidfile: option(path, '/var/run/salt-api.pid', 'The file that holds the process id of `salt-api`.'),
};

/** What `rest_cherrypy` may hold. */
export const REST_OPTIONS = {
  host: option(text, '0.0.0.0', 'The address to listen on.'),
  port: option(port, 8000, 'The port to listen on.'),
  ssl_crt: optional(path, 'The certificate.'),
  ssl_key: optional(path, 'Its private key.'),
  ssl_chain: optional(path, 'The intermediate certificates.'),
  disable_ssl: option(flag, false, 'Whether to serve plain HTTP.'),
  root_prefix: option(urlPath, '', 'What every path starts with.'),
  max_request_body_size: option(integer(1), 2 ** 20, 'The largest body, in bytes.'),
  enable_sessions: option(flag, true, 'Whether /login, /logout, /minions and /jobs exist.'),
  console: option(flag, true, 'Whether /console, /views and /functions exist.'),
  authorized_ips: option(listOf(text), [], 'The only addresses that are served.'),
  api_acl: option(mapping, new Dict(), 'Under `users`, the addresses that each user may come from.'),
  cors_origin: option(listOf(origin), [], 'Other origins whose pages may use the API.'),
  webhook_url: option(urlPath, '/hook', 'The path of the webhook.'),
  webhook_disable_auth: option(flag, false, 'Whether the webhook is open to all.'),
  stats_disable_auth: option(flag, false, 'Whether /stats and /metrics are open to all.'),
  static: optional(path, 'A folder of files to serve.'),
  static_path: option(urlPath, '/static', 'Their path.'),
  app: optional(path, 'The page that browsers get.'),
  app_path: option(urlPath, '/app', 'Its path.'),
  favicon: optional(path, 'The file for /favicon.ico.'),
};
