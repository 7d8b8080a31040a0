import { ExecutionError, param } from '@brine/sdk';
import { Dict, str } from '@brine/value';
import { openUrl } from '../shared/http/client.ts';
import { redactUrl } from '../shared/http/url.ts';
import { asJson, defineReturner, PATIENCE_SECONDS } from './returner.ts';

export const webhook = defineReturner({
  options: {
    url: param.text('Where the result is posted, as JSON.'),
    token: param.text('A bearer token.').optional(),
    headers: param.dict('Further headers.').default(new Dict()),
    verify_ssl: param.flag("Check the server's certificate.").optional(),
    ca_bundle: param.text('The authorities to trust.').optional(),
    timeout: param.number('The seconds for which the server may stay silent.').default(PATIENCE_SECONDS),
  },
  async send(result, { url, token, headers, verify_ssl, ca_bundle, timeout }, context) {
    // The path of a webhook is often its password.
    context.secrets.add(redactUrl(url).replace(/^\w+:\/\/[^/]*/, ''));
    const response = await openUrl(context, url, {
      method: 'POST',
      body: asJson(result),
      headers: {
        'content-type': 'application/json',
        ...(token && { authorization: `Bearer ${token}` }),
        ...Object.fromEntries(Array.from(headers, ([name, value]) => [str(name).toLowerCase(), str(value)])),
      },
      tls: { verify: verify_ssl, caBundle: ca_bundle },
      timeoutSeconds: timeout,
      // Most redirects would turn it into a GET without the result, which then seems to have arrived.
      redirects: false,
    });
    response.destroy();
    const { statusCode = 0 } = response;
    if (statusCode >= 300) throw new ExecutionError(`${new URL(url).origin} answered with status ${statusCode}`);
  },
});
