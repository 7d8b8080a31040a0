import { Dict } from '@brine/value';
import { either, flag, integer, listOf, mapping, mappingOf, option, path, regex, text } from '../kinds.ts';

export const reactorRules = listOf(mappingOf(listOf(path)));

export const AUTOMATION_OPTIONS = {
  reactor: option(either(path, reactorRules), [], 'Globs for tags, each with its reactor files. Or a file of them.'),
  reactor_refresh_interval: option(integer(1), 60, 'How often a file that `reactor` names is read again, in seconds.'),
  reactor_worker_threads: option(integer(1), 10, 'The most reactor files that are rendered at once.'),
  reactor_worker_hwm: option(integer(1), 10_000, 'The most events that may wait for the reactor.'),
  auth_events: option(flag, true, 'Whether `salt/auth` is fired.'),
  presence_events: option(flag, false, 'Whether `salt/presence/change` and `salt/presence/present` are fired.'),
  state_events: option(flag, false, 'Whether every minion sends an event as each state ends.'),
  schedule: option(mapping, new Dict(), 'Runners that the master runs by itself.'),
  peer: option(
    mappingOf(listOf(either(text, mapping))),
    new Dict(),
    'Patterns of ids, each with what they may run on other minions.',
  ),
  peer_run: option(mappingOf(listOf(regex)), new Dict(), 'Patterns of ids, each with the runners that they may call.'),
};
