import { lookup } from 'node:dns/promises';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { MasterAddress, MinionSettings } from '@brine/config';
import { fingerprint, KeyFolder, keyPairFrom } from '@brine/crypto';
import { enrolmentApi, formatAddress, Remote, type Session } from '@brine/protocol';
import { dial, whyUnreachable } from '@brine/protocol/dial';
import { errorCode, ProtocolError, within } from '@brine/runtime';
import { messageOf } from '@brine/value';
import { WHY_NOT_ACCEPTED } from './link.ts';
import { checkMasterKey } from './trust.ts';

/** One of the things that must hold for a minion to connect. */
export interface Examined {
  step: string;
  ok: boolean;
  detail: string;
}

/** Looking must not decide which master the minion trusts from now on. */
class UnpinningKeys extends KeyFolder {
  override async pinMasterKey(candidate: Uint8Array): Promise<Uint8Array> {
    return (await this.pinnedMasterKey()) ?? candidate;
  }

  override async keepVoucher(): Promise<void> {}
}

async function* examineRoute({ host, port }: MasterAddress, timeoutMs: number): AsyncGenerator<Examined> {
  let addresses: string[];
  try {
    addresses = (await lookup(host, { all: true })).map(({ address }) => address);
  } catch (error) {
    const remedy = 'Set master in the configuration, or add the name to DNS or /etc/hosts.';
    return yield { step: 'name', ok: false, detail: `${host} does not resolve (${errorCode(error)}). ${remedy}` };
  }
  yield { step: 'name', ok: true, detail: `${host} is ${addresses.join(', ')}` };
  const obstacles = await Promise.all(addresses.map((address) => whyUnreachable(address, port, timeoutMs)));
  const said = addresses.map((address, at) => `${formatAddress(address, port)}: ${obstacles[at] ?? 'open'}`).join('; ');
  const ok = obstacles.includes(undefined);
  const remedy = 'Is salt-master running, with this port as its ret_port, and is a firewall in the way?';
  yield { step: 'port', ok, detail: ok ? said : `${said}. ${remedy}` };
}

async function examineKey(session: Session, settings: MinionSettings): Promise<Examined & { connected?: boolean }> {
  const { id } = settings;
  const asking = new Remote(enrolmentApi, session.peer).ask('key.state', { id });
  const answer = await within(settings.auth_timeout * 1000, asking);
  if (!answer) return { step: 'key', ok: false, detail: 'The master did not say whether the key is accepted.' };
  const { state, connected } = answer;
  if (state === 'accepted') return { step: 'key', ok: true, detail: `The key of ${id} is accepted`, connected };
  const next = existsSync(join(settings.pki_dir, 'minion.pem'))
    ? "Start Brine's salt-minion. Its key needs no accepting if the master has salt_minions: True and this host's key from Salt."
    : 'Start salt-minion, then accept it there.';
  const unknown = `has not reached the master, or was deleted. ${next}`;
  return {
    step: 'key',
    ok: false,
    detail: `The key of ${id} ${state === 'unknown' ? unknown : WHY_NOT_ACCEPTED[state](id)}`,
  };
}

/**
 * Goes the way of a connection to one master. The caller stops at the first step that fails.
 * It makes and pins no key and does not enrol, so neither side is changed.
 */
export async function* examineLink(
  address: MasterAddress,
  settings: MinionSettings,
): AsyncGenerator<Examined & { connected?: boolean }> {
  const timeoutMs = settings.auth_timeout * 1000;
  yield* examineRoute(address, timeoutMs);
  const keys = new UnpinningKeys(settings.pki_dir);
  const identity = (await keys.existingIdentity()) ?? keyPairFrom();
  let masterKey: Uint8Array | undefined;
  let session: Session;
  try {
    session = await dial({
      ...address,
      identity,
      timeoutMs,
      preferIpv6: settings.ipv6 === true,
      signal: new AbortController().signal,
      checkMaster(key, voucher) {
        masterKey = key;
        return checkMasterKey(keys, settings, key, voucher);
      },
      onFault: () => {},
    });
  } catch (error) {
    const isVersion = error instanceof Error && error.cause instanceof ProtocolError;
    const hint = masterKey || isVersion ? '' : ". Salt's master does not take Brine's minions: swap the master first.";
    const step = masterKey ? 'master key' : isVersion ? 'version' : 'handshake';
    return yield { step, ok: false, detail: messageOf(error) + hint };
  }
  try {
    yield { step: 'version', ok: true, detail: `Both speak protocol ${session.terms.version}` };
    yield { step: 'master key', ok: true, detail: fingerprint(session.remoteKey) };
    yield await examineKey(session, settings);
  } finally {
    session.close('the examination is over');
  }
}
