import { setImmediate } from 'node:timers/promises';
import { type Records, sameKey } from '@brine/cache';
import {
  type Admission,
  dispatcher,
  type Enrolment,
  enrolmentApi,
  type Handlers,
  type MasterApi,
  MESSAGE_LIMITS,
  type MinionApi,
  masterApi,
  minionApi,
  OUTSIDE_LINKS,
  type Params,
  Remote,
  type Session,
} from '@brine/protocol';
import { describeFault, type Logger, Pacer, ProtocolError, RateLimit, Refusal, Turns } from '@brine/runtime';
import type { EventBus } from '../cluster/events.ts';
import type { Follower } from '../cluster/follow.ts';
import { CompactDict } from './compact-dict.ts';
import { closingOnViolation, throttled } from './guards.ts';
import { authEvent, type KeyAcceptance } from './key-acceptance.ts';
import type { LinkRouter } from './link-router.ts';
import type { MinionLink } from './links.ts';
import { announceStart } from './minion-events.ts';
import type { Presence } from './presence.ts';
import { takeGrains } from './reported-grains.ts';
import type { Roster } from './roster.ts';
import { type Deliver, sessionLink } from './session-link.ts';

const ENROL_WITHIN_MS = 10_000;
const MAX_SESSIONS_PER_KEY = 64;
/** Past this rate of results, as from a job to a whole fleet, their receipts wait until the rest have come in. */
const RESULTS = { perSecond: 500, burst: 100, holdMs: 2000 };
const RELOADS_AT_ONCE = 100;
const ENROLMENTS = { perSecond: 1, burst: 5 };

/** A session whose key is accepted. Its `id` is the only one that its requests can be about. */
export interface Requester {
  readonly id: string;
  /** As this session last reported them. A caller's may differ from the daemon's. */
  grains: CompactDict;
  /** Without this, the minion takes a link out of `file_roots` for an empty folder. */
  seesOutsideLinks?: boolean;
}

/** Gives what answers an admitted session's requests, and what sends it jobs. */
export type ServeMinion = (requester: Requester) => { handlers: Omit<Handlers<MasterApi>, 'ready'>; deliver: Deliver };

interface SessionEntry {
  session: Session;
  minion: Remote<MinionApi>;
  serve: ServeMinion;
  admitted: boolean;
  /** Set for an admitted daemon. */
  daemon?: { instance: string; link: MinionLink };
}

interface SessionsParts {
  records: Records;
  acceptance: KeyAcceptance;
  roster: Pick<Roster, 'get' | 'hasKey' | 'load' | 'reload' | 'setGrains'>;
  presence: Pick<Presence, 'on' | 'size' | 'whereIs' | 'arrive'>;
  router: Pick<LinkRouter, 'hasTwin'>;
  events: Pick<EventBus, 'fire'>;
  log: Logger;
  silenceMs: number;
  maxMinions: number;
  authEvents: boolean;
  welcome: Omit<Extract<Admission, { state: 'accepted' }>, 'state'>;
}

/** Takes each session from its handshake, through enrolment, to the requests that an accepted minion may make. */
export class Sessions implements Follower {
  readonly tables: Follower['tables'];
  readonly #parts: SessionsParts;
  readonly #entries = new Map<string, Set<SessionEntry>>();
  /** An enrolment and a change to the same id's key never overlap. */
  readonly #turns = new Turns();
  readonly #reloads = new Pacer();
  readonly #resultRate = new RateLimit(RESULTS.perSecond, RESULTS.burst);
  readonly #receiptHoldMs = (method: string, params: unknown): number => {
    const isSmallResult = method === 'job.return' && (params as Params<MasterApi, 'job.return'>).index === 0;
    return isSmallResult && !this.#resultRate.allows() ? RESULTS.holdMs : 0;
  };

  constructor(parts: SessionsParts) {
    const { records, presence } = parts;
    this.#parts = parts;
    this.tables = [records.keys, records.grains, records.pillar, records.manifests];
    presence.on('stranded', (id) => {
      for (const { minion, daemon } of this.#entries.get(id) ?? []) if (daemon) minion.tell('master.gone', {});
    });
  }

  open(session: Session, serve: ServeMinion): void {
    const { roster, log } = this.#parts;
    if (roster.hasKey(session.remoteKey)) session.receiveLimit = MESSAGE_LIMITS.master;
    const minion = new Remote(minionApi, session.peer);
    const entry: SessionEntry = { session, minion, serve, admitted: false };
    void session.closed.then(() => {
      if (!session.wasOverLimit || entry.admitted) return;
      log.warning(
        `A peer at ${session.remoteAddress} sent over ${session.receiveLimit / 2 ** 20} MiB before it had enrolled, and was cut off. ` +
          'If it is a minion with large grains, upgrade it or make them smaller.',
      );
    });
    const rate = new RateLimit(ENROLMENTS.perSecond, ENROLMENTS.burst);
    const deadline = setTimeout(() => session.close('it did not enrol'), ENROL_WITHIN_MS).unref();
    let claimed: string | undefined;
    const enrol = async (enrolment: Enrolment): Promise<Admission> => {
      claimed ??= enrolment.id;
      if (claimed !== enrolment.id) throw new ProtocolError('A session has one id');
      const admission = await this.#turns.take(enrolment.id, () => this.#enrol(entry, enrolment));
      if (admission.state === 'accepted' || admission.state === 'pending') clearTimeout(deadline);
      return admission;
    };
    const dispatch = dispatcher(enrolmentApi, {
      enrol,
      'key.state': ({ id }) => this.#keyState(id, session.remoteKey),
    });
    session.dispatch = closingOnViolation(session, (method, params) => {
      if (!rate.allows()) throw new ProtocolError('It made too many requests before its key was accepted');
      return dispatch(method, params);
    });
  }

  /** Brings the roster and the sessions in line with what the store now has about these ids. */
  async changed(ids: string[]): Promise<void> {
    const { roster, acceptance } = this.#parts;
    const reload = async (id: string): Promise<void> => {
      await Promise.all([roster.reload(id), acceptance.reload(id)]);
      this.#checkSessions(id);
    };
    for (let at = 0; at < ids.length; at += RELOADS_AT_ONCE) {
      await this.#reloads.turn();
      await Promise.all(ids.slice(at, at + RELOADS_AT_ONCE).map((id) => this.#turns.take(id, () => reload(id))));
    }
  }

  /** Call after an id's key has been changed in the store. */
  keyChanged(id: string): Promise<void> {
    return this.changed([id]);
  }

  /** For a request that may change its own minion's key. The id's sessions are closed only once it has been answered. */
  lastRequest<T>(id: string, work: () => Promise<T>): Promise<T> {
    const answer = this.#turns.take(id, work);
    this.#turns
      .take(id, () => setImmediate())
      .then(() => this.keyChanged(id))
      .catch((error) => this.#parts.log.error(describeFault(error)));
    return answer;
  }

  async rebuild(): Promise<void> {
    await Promise.all([this.#parts.roster.load(), this.#parts.acceptance.load()]);
    for (const id of this.#entries.keys()) this.#checkSessions(id);
  }

  async #keyState(id: string, key: Uint8Array): Promise<{ state: Admission['state'] | 'unknown'; connected: boolean }> {
    const { records, presence } = this.#parts;
    const known = await records.keys.get(id);
    if (!known || !sameKey(known.key, key)) {
      return { state: sameKey(known?.denied, key) ? 'denied' : 'unknown', connected: false };
    }
    return { state: known.state, connected: Boolean(presence.whereIs(id)) };
  }

  #checkSessions(id: string): void {
    const key = this.#parts.roster.get(id)?.key;
    for (const { session, minion, admitted } of this.#entries.get(id) ?? []) {
      if (!admitted) minion.tell('key.changed', {});
      else if (!sameKey(key, session.remoteKey)) session.close('its key is no longer accepted');
    }
  }

  async #enrol(entry: SessionEntry, enrolment: Enrolment): Promise<Admission> {
    const { acceptance, roster, events, records, welcome, presence, maxMinions } = this.#parts;
    const { id } = enrolment;
    const { session } = entry;
    if (entry.admitted) throw new ProtocolError('It has enrolled already');
    const { grains, complaint } = takeGrains(id, enrolment);
    const state = await acceptance.decide(
      { ...enrolment, grains: enrolment.grainsFollow ? undefined : grains },
      session.remoteKey,
    );
    if (state === 'accepted' && enrolment.grainsFollow) {
      this.#register(id, entry);
      session.receiveLimit = MESSAGE_LIMITS.master;
      return { state, ...welcome };
    }
    if (this.#parts.authEvents) events.fire('salt/auth', () => authEvent(id, session.remoteKey, state));
    if (state === 'rejected' || state === 'denied') return { state };
    this.#register(id, entry);
    if (state === 'pending') return { state };

    if (enrolment.role === 'daemon') await this.#replaceDaemon(id, enrolment.instance);
    if (maxMinions > 0 && presence.size >= maxMinions && !presence.whereIs(id)) {
      throw new Refusal('too-many-minions', `The master has ${maxMinions} minions connected already (max_minions)`);
    }
    if (!sameKey(roster.get(id)?.key, session.remoteKey)) await roster.reload(id);
    if (!roster.get(id)?.compact.grains) {
      await records.store.commit([records.approvedGrains.put(id, grains)], [records.approvedGrains.unchanged(id)]);
    }
    if (complaint) this.#parts.log.error(complaint);
    const held = await roster.setGrains(id, new CompactDict(grains));
    const seesOutsideLinks = entry.session.terms.capabilities.has(OUTSIDE_LINKS);
    this.#admit(entry, { id, grains: held, seesOutsideLinks }, enrolment);
    return { state, ...welcome };
  }

  #register(id: string, entry: SessionEntry): void {
    const entries = this.#entries.get(id) ?? new Set();
    if (entries.has(entry)) return;
    // A key that once claimed the id must not use up the places of the one that has it now.
    const own = [...entries].filter(({ session }) => sameKey(session.remoteKey, entry.session.remoteKey));
    if (own.length >= MAX_SESSIONS_PER_KEY)
      throw new Refusal('busy', `${id} has ${MAX_SESSIONS_PER_KEY} sessions already`);
    this.#entries.set(id, entries.add(entry));
    void entry.session.closed.then(() => {
      entries.delete(entry);
      if (entries.size === 0 && this.#entries.get(id) === entries) this.#entries.delete(id);
    });
  }

  /** A daemon that has restarted replaces its dead session. A second live one, as from a cloned disk, is refused. */
  async #replaceDaemon(id: string, instance: string): Promise<void> {
    const current = [...(this.#entries.get(id) ?? [])].find((entry) => entry.daemon && entry.session.isOpen);
    const daemon = current?.daemon;
    const hasTwinHere = daemon && daemon.instance !== instance && (await daemon.link.answers());
    if (hasTwinHere || (await this.#parts.router.hasTwin(id, instance))) {
      const message = `Another daemon is connected as ${id} with the same key. If a machine was cloned, give it its own id and pki_dir.`;
      this.#parts.log.warning(message);
      throw new Refusal('duplicate', message);
    }
    current?.session.close('the minion connected again');
  }

  #admit(entry: SessionEntry, requester: Requester, { role, instance }: Enrolment): void {
    const { presence, events, silenceMs, log } = this.#parts;
    const { session, minion, serve } = entry;
    const { id } = requester;
    const { handlers, deliver } = serve(requester);
    const link = sessionLink(session, minion, deliver);
    entry.admitted = true;
    if (role === 'daemon') {
      entry.daemon = { instance, link };
      session.answerHoldMs = this.#receiptHoldMs;
    }
    const lastHeard = session.closed.then((reason) => {
      if (role === 'daemon') log.info(`The link to ${id} closed: ${reason}`);
      return Date.now() - (session.silentMs > silenceMs ? Math.round(session.silentMs) : 0);
    });
    const ready: Handlers<MasterApi>['ready'] = async (greeting) => {
      if (role !== 'daemon') throw new ProtocolError('Only a daemon takes jobs');
      await presence.arrive(id, instance, link, lastHeard);
      announceStart(events, id, greeting);
    };
    session.receiveLimit = MESSAGE_LIMITS.master;
    session.dispatch = closingOnViolation(session, throttled(dispatcher(masterApi, { ...handlers, ready })));
  }
}
