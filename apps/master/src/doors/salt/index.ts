import type { Records } from '@brine/cache';
import { ConfigError, type MasterConfig, optionsForMinions } from '@brine/config';
import { stockMinionObstacles } from '@brine/config/obstacles';
import type { Backends } from '@brine/files';
import type { SaltPort } from '@brine/protocol/listener';
import { tcpDoor } from '@brine/protocol/salt-tcp';
import type { Logger } from '@brine/runtime';
import type { EventBus } from '../../cluster/events.ts';
import type { KeyAcceptance } from '../../fleet/key-acceptance.ts';
import type { MinionLinks } from '../../fleet/links.ts';
import type { Presence } from '../../fleet/presence.ts';
import type { Roster } from '../../fleet/roster.ts';
import type { ServeMinion, Sessions } from '../../fleet/sessions.ts';
import type { Returns } from '../../jobs/returns.ts';
import { Channel } from './channel.ts';
import { routes } from './commands.ts';
import { importKeys } from './import-keys.ts';
import type { SaltKeys } from './master-keys.ts';
import { type LinksParts, MixedLinks } from './mixed-links.ts';
import type { PeerParts } from './peers.ts';
import { Publisher } from './publisher.ts';
import { SharedKey } from './shared-key.ts';
import { signingIn } from './sign-in.ts';
import { StockLinks } from './stock-links.ts';

/** A result comes in one piece. */
const MAX_MESSAGE_BYTES = 64 * 2 ** 20;

interface SaltSideParts extends Omit<LinksParts, 'stockLinks'> {
  config: MasterConfig;
  log: Logger;
  records: Records;
  presence: Presence;
  host: string;
}

/** What answers the requests of stock minions. */
interface SaltDoorParts extends PeerParts {
  events: Pick<EventBus, 'fire'>;
  roster: Pick<Roster, 'get' | 'secretsOf' | 'setPillar'>;
  acceptance: Pick<KeyAcceptance, 'decide'>;
  sessions: Pick<Sessions, 'keyChanged'>;
  backends: Backends;
  returns: Pick<Returns, 'announce' | 'chunk' | 'finish'>;
  serveMinion: ServeMinion;
}

/** What the rest of the master sees of stock Salt minions. */
export interface SaltSide {
  links: MinionLinks;
  keyRevoked(id: string): void;
  serve(door: SaltDoorParts): SaltPort;
  openPublishPort(): Promise<void>;
}

/** Takes over what a Salt master left in `pki_dir`. Call it before the roster is loaded. */
export async function openSaltSide({ masterKey, signature }: SaltKeys, parts: SaltSideParts): Promise<SaltSide> {
  const { config, log, records, presence, host } = parts;
  const { settings } = config;
  const [obstacle] = stockMinionObstacles(config);
  if (obstacle) throw new ConfigError(obstacle.message);
  await importKeys(records, settings, log);
  const sharedKey = new SharedKey();
  const publisher = new Publisher({ settings, sharedKey, masterKey, log });
  const stockLinks = new StockLinks(publisher, presence, log);
  return {
    links: new MixedLinks({ ...parts, stockLinks }),
    keyRevoked(id) {
      if (sharedKey.expel(id)) log.info(`The key that stock minions share has been changed, since ${id} had it`);
    },
    openPublishPort: () => publisher.listen(host),
    serve(door) {
      const shared = { settings, records, log, sharedKey, masterKey };
      const channel = new Channel({
        ...shared,
        routes: routes({ ...door, ...shared, publisher, stateOptions: optionsForMinions(config) }),
        signIn: signingIn({ ...door, ...shared, signature, onSignedIn: (id) => stockLinks.signedIn(id) }),
        onHeard: (id) => stockLinks.heard(id),
      });
      return {
        maxMessageBytes: MAX_MESSAGE_BYTES,
        answer: (message) => channel.answer(message),
        tcp: tcpDoor({
          log,
          maxBodyBytes: MAX_MESSAGE_BYTES,
          onConnection: (connection) => ({
            onMessage: async (head, body) => connection.send(await channel.answer(body), head),
            onClosed: () => {},
          }),
        }),
      };
    },
  };
}
