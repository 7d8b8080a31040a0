import { truthy, type Value } from '@brine/value';
import { duration, either, type Kind, listOf, optional, port, text } from '../kinds.ts';

/** Generated files switch these off with '', 0 or False. */
const unlessOff = ({ expects, read }: Kind<Value>): Kind<Value> => ({
  expects,
  read: (value) => (truthy(value) ? read(value) : value),
});

/** For downloads, `http.query` and webhooks. */
export const HTTP_OPTIONS = {
  proxy_host: optional(unlessOff(text), 'The proxy for HTTP and HTTPS requests.'),
  proxy_port: optional(unlessOff(port), 'The port of `proxy_host`.'),
  proxy_username: optional(unlessOff(text), 'The user to give to `proxy_host`.'),
  proxy_password: optional(unlessOff(text), 'The password of `proxy_username`.'),
  no_proxy: optional(unlessOff(either(listOf(text), text)), 'The hosts that are reached without `proxy_host`.'),
  http_request_timeout: optional(duration('seconds'), 'How long `http.query` may take. Without it, an hour.'),
};
