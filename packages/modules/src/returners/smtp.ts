import { readFile } from 'node:fs/promises';
import { param } from '@brine/sdk';
import { str } from '@brine/value';
import { trustedAuthorities } from '../shared/http/route.ts';
import { render } from '../shared/sources/content.ts';
import { defineReturner, PATIENCE_SECONDS } from './returner.ts';

const LINES = { id: 'id', function: 'fun', 'function args': 'fun_args', jid: 'jid', return: 'return' };

export const smtp = defineReturner({
  options: {
    from: param.text('The sender.'),
    to: param.commaList('The recipients.'),
    host: param.text('The mail server.'),
    port: param.int('Its port.').default(25),
    username: param.text('The account there.').optional(),
    password: param.text('Its password.').optional(),
    tls: param.flag('Insist on STARTTLS, with a certificate that is trusted.').default(false),
    ca_bundle: param.text('The authorities to trust.').optional(),
    subject: param.text('A template, which sees the fields of the result.').default('Email from Salt'),
    fields: param.commaList('The fields that are added to the subject.').default([]),
    template: param.text('The file of a template for the body.').optional(),
    renderer: param.text('The engine of both templates.').default('jinja'),
    gpgowner: param.unsupported('the result would go out unencrypted'),
  },
  async send(result, options, context) {
    const { from, to, host, port, username, password, tls, template } = options;
    const fill = async (text: string): Promise<string> =>
      context.secrets.mask(await render(context, text, { engine: options.renderer, variables: result }));
    const field = (name: string): string => str(result.get(name) ?? null);
    // The fields come after the rendering, so that nothing that a job returns is taken for a template.
    const subject = [await fill(options.subject), ...options.fields.filter((name) => result.has(name)).map(field)];
    const text = template
      ? await fill(await readFile(template, 'utf8'))
      : Object.entries(LINES)
          .map(([label, name]) => `${label}: ${field(name)}\n`)
          .join('');
    const { createTransport } = await import('nodemailer');
    const timeout = 1000 * PATIENCE_SECONDS;
    const transport = createTransport({
      host,
      port,
      requireTLS: tls,
      ignoreTLS: !tls,
      tls: { ca: await trustedAuthorities(context, options.ca_bundle) },
      ...(username && password && { auth: { user: username, pass: password } }),
      connectionTimeout: timeout,
      socketTimeout: timeout,
    });
    const { rejected } = await transport.sendMail({ from, to, subject: subject.join(' ').slice(0, 900), text });
    if (rejected.length > 0) context.log.error(`${host} refused the result for ${rejected.join(', ')}`);
  },
});
