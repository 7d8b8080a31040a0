import type { Steering } from '@brine/protocol/admin';
import { tokenOf } from './access.ts';
import type { Api } from './api.ts';
import { type App, answer } from './http.ts';

const JID = '/rollouts/:jid{[0-9]{20}}';

/** The endpoints that show and steer a rollout. They are for whoever started it. */
export function routeRollouts(app: App, { access }: Pick<Api, 'access'>): void {
  app.get(JID, async (c) => {
    const rollout = await access.use(c, tokenOf(c), ({ master }) =>
      master.ask('job.rollout', { jid: c.req.param('jid') }),
    );
    return answer(c, { return: [rollout] });
  });
  for (const action of ['pause', 'resume', 'abort'] satisfies Steering[]) {
    app.post(`${JID}/${action}`, async (c) => {
      await access.use(c, tokenOf(c), ({ master }) => master.ask('job.steer', { jid: c.req.param('jid'), action }));
      return answer(c, { return: [true] });
    });
  }
}
