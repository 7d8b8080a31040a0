import { defineState, param, pending, type StateModule, settled } from '@brine/sdk';
import { Dict } from '@brine/value';

const send = defineState({
  doc: 'Sends an event to the master.',
  params: {
    name: param.text("The event's tag."),
    data: param.dict('Its data.').optional(),
    show_changed: param.flag('Report the event as a change.').default(true),
    sfun: param.ignored('Salt passes it by itself.'),
    kwargs: param.keywords('The other arguments of `event.send`.'),
  },
  plan({ name, data = null, show_changed, kwargs }, context) {
    const changes = show_changed ? { tag: name, data: context.secrets.maskValue(data) } : {};
    return pending('Event would have been fired', changes, async () => {
      const result = (await context.call('event.send', [name], new Dict(kwargs).set('data', data))) === true;
      return result
        ? { comment: 'Event fired', changes }
        : { result, comment: 'There is no master to send the event to' };
    });
  },
});

export const eventStates: StateModule = {
  doc: "Events for the master's bus.",
  onDevice: true,
  functions: {
    send: { ...send, onWatch: send.plan },
    fire_master: { ...send, doc: 'As `send`.', onWatch: send.plan },
    wait: {
      ...send,
      doc: 'Sends an event if a watched state has changed.',
      plan: () => settled(''),
      onWatch: send.plan,
    },
  },
};
