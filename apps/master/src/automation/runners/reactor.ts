import { param } from '@brine/sdk';
import { Dict } from '@brine/value';
import type { ReactorRules } from '../reactor/rules.ts';
import { defineActingRunner, defineRunner, type Runners } from './define.ts';

const unused = { saltenv: param.ignored('Salt does not use it.'), test: param.ignored('Salt does not use it.') };
const event = param.text('A tag, or a glob.');

export function reactorRunners({
  rules,
}: {
  rules: Pick<ReactorRules, 'reread' | 'current' | 'add' | 'delete'>;
}): Runners {
  return {
    'reactor.list': defineRunner({
      doc: 'The tags that are reacted to, each with its files.',
      params: unused,
      async run() {
        await rules.reread();
        return rules.current.map(({ pattern, files }) => new Dict([[pattern, files]]));
      },
    }),
    'reactor.add': defineActingRunner({
      doc: 'Has this master react to a tag, until it restarts.',
      params: { event, reactors: param.texts('The files: paths, globs or `salt://` addresses.'), ...unused },
      run({ event: pattern, reactors: files }, { reply }) {
        const status = rules.add({ pattern, files });
        reply.retcode = Number(!status);
        return { status, comment: status ? 'Reactor added.' : 'Reactor already exists.' };
      },
    }),
    'reactor.delete': defineActingRunner({
      doc: 'Has this master no longer react to a tag, until it restarts.',
      params: { event, ...unused },
      run({ event: pattern }, { reply }) {
        const status = rules.delete(pattern);
        reply.retcode = Number(!status);
        return { status, comment: status ? 'Reactor deleted.' : 'Reactor does not exist.' };
      },
    }),
  };
}
