import type { MasterSettings } from '@brine/config';
import type { Backends } from '@brine/files';
import { Refusal } from '@brine/runtime';
import { BrineError, Dict, dict, isDict, type Plain, str, truthy } from '@brine/value';
import { mayFire } from '../../cluster/events.ts';
import { CompactDict } from '../../fleet/compact-dict.ts';
import { minionEvent } from '../../fleet/minion-events.ts';
import type { Roster } from '../../fleet/roster.ts';
import type { ServeMinion } from '../../fleet/sessions.ts';
import type { Returns } from '../../jobs/returns.ts';
import { receiveStockPiece } from '../minions/pushed-files.ts';
import { type RevokeParts, revokeOwnKey } from '../minions/revoke.ts';
import { fileCommands } from './files.ts';
import { mineCommands } from './mine.ts';
import { type PeerParts, peerCommands } from './peers.ts';
import type { Publisher } from './publisher.ts';
import { storeResult } from './results.ts';
import type { Asker, Command, Route } from './route.ts';
import { Load } from './wire.ts';

interface CommandParts extends PeerParts, RevokeParts {
  settings: MasterSettings;
  roster: Pick<Roster, 'get' | 'secretsOf' | 'setPillar'>;
  backends: Backends;
  returns: Pick<Returns, 'announce' | 'chunk' | 'finish'>;
  publisher: Pick<Publisher, 'answered'>;
  serveMinion: ServeMinion;
  /** The options that the operator set for state runs. */
  stateOptions: Dict;
}

async function compilePillar(load: Load, { id, requests }: Asker, parts: CommandParts): Promise<Dict> {
  const { records, roster, log } = parts;
  const grains = load.mapping('grains').set('id', id);
  // A stock minion's key comes without grains, so these are the first that the master sees.
  if (!roster.get(id)?.grains)
    await records.store.commit([records.approvedGrains.put(id, grains)], [records.approvedGrains.unchanged(id)]);
  await requests['grains.report']({ grains });
  if (truthy(load.value('ext')))
    return dict({ _errors: ['A Brine master has no on-demand external pillars for Salt minions'] });
  const override = load.mapping('pillar_override');
  const environments = { saltenv: load.optionalText('saltenv'), pillarenv: load.optionalText('pillarenv') };
  try {
    const request = { ...environments, override: override.size > 0 ? override : undefined, usual: false };
    const { data, secrets } = await requests['pillar.compile'](request);
    // Nothing says which environment is the minion's usual one, so the others' secrets stay masked too.
    const earlier = environments.saltenv || environments.pillarenv ? (roster.get(id)?.secrets ?? []) : [];
    if (!request.override) await roster.setPillar(id, { data, secrets: [...new Set([...secrets, ...earlier])] });
    return data;
  } catch (error) {
    if (!(error instanceof BrineError)) throw error;
    log.warning(`The stock minion ${id} gets no pillar. 'pillar.items' on it says why.`);
    return dict({ _errors: [error.message] });
  }
}

function fireEvents(load: Load, id: string, { events, roster }: CommandParts): true {
  const batch = load.value('events');
  for (const event of Array.isArray(batch) ? batch.map((item) => new Load(item)) : [load]) {
    const tag = event.text('tag');
    const data = event.value('data');
    const masking = { secrets: () => roster.secretsOf([id]) };
    if (tag === 'minion_start' || tag === `salt/minion/${id}/start`) {
      const grains = load.fields.get('grains');
      events.fire(tag, () => ({ id, tag, data, cmd: '_minion_event', pretag: null, grains }), masking);
    } else if (mayFire(id, tag)) {
      const cause = load.fields.get('jid') ?? (isDict(data) ? data.get('__pub_jid') : undefined);
      const jid = typeof cause === 'string' ? cause : undefined;
      events.fire(tag, () => minionEvent(id, tag, isDict(data) ? data : dict({ data }), jid), masking);
    }
    // Any other is dropped without a word, as Salt's minion fires reserved tags as a matter of course.
  }
  return true;
}

/** All that Salt's protocol can reach, apart from signing in. */
export function routes(parts: CommandParts): Map<string, Route> {
  const { roster, backends, publisher, serveMinion, stateOptions, settings, log } = parts;
  /** Salt's protocol has no room for the reason. */
  const orFalse = (error: unknown): false => {
    if (!(error instanceof Refusal)) throw error;
    log.warning(`A stock minion's request was refused: ${error.message}`);
    return false;
  };
  const needing = (needs: 'id' | 'token', commands: Record<string, Command>): [string, Route][] =>
    Object.entries(commands).map(([name, command]) => {
      const run = (load: Load, id: string): Plain | Promise<Plain> => {
        const { handlers } = serveMinion({ id, grains: roster.get(id)?.compact.grains ?? new CompactDict(new Dict()) });
        return command(load, { id, requests: handlers });
      };
      return [name, { needs, run }];
    });
  return new Map([
    ...Object.entries(fileCommands(backends, stateOptions)).map(([name, run]): [string, Route] => [
      name,
      { needs: 'key', run },
    ]),
    ...needing('id', {
      _pillar: (load, asker) => compilePillar(load, asker, parts),
      async _return(load, { id }) {
        if (!publisher.answered(load.text('jid'), id, load.value('return'))) await storeResult(id, load, parts);
        return true;
      },
      // Salt 3008's minions send this as a matter of course.
      _register_resources(load, { id }) {
        if ([...load.mapping('resources').values()].some(truthy))
          log.warning(`The stock minion ${id} manages resources, which a Brine master cannot target`);
        return true;
      },
    }),
    ...needing('token', {
      ...mineCommands,
      ...peerCommands(parts),
      _file_recv(load, { id }) {
        const path = [load.value('path')].flat().map(str).join('/');
        const piece = { path, size: load.count('size'), offset: load.count('loc'), data: load.bytes('data') };
        return receiveStockPiece(settings, id, piece).catch(orFalse);
      },
      revoke_auth: (_, { id }) => revokeOwnKey(id, parts).catch(orFalse),
      _master_tops: (_, { requests }) => requests['tops.get']({}),
      _minion_event: (load, { id }) => fireEvents(load, id, parts),
    }),
  ]);
}
