import { KeyRing } from '@brine/cache';
import type { MasterConfig } from '@brine/config';
import { fingerprint, isSaltKey } from '@brine/crypto';
import { BRINE_VERSION } from '@brine/runtime';
import { param } from '@brine/sdk';
import { Dict, isDict, str, type Value } from '@brine/value';
import { changeKeys, type KeyChangeParts } from '../../fleet/change-keys.ts';
import type { MinionLinks } from '../../fleet/links.ts';
import type { Presence } from '../../fleet/presence.ts';
import type { AcceptedMinion, Roster } from '../../fleet/roster.ts';
import { defineActingRunner, defineRunner, type Runner, type Runners } from './define.ts';
import { targetParams, targetResolver } from './targets.ts';

const NO_WAIT =
  "The master knows which of Brine's minions are connected. Only stock Salt minions are asked, for the master's `gather_job_timeout`.";
const params = { ...targetParams, timeout: param.ignored(NO_WAIT), gather_job_timeout: param.ignored(NO_WAIT) };

/** A minion's release, and the heading that `manage.versions` lists it under. */
function releaseOf(minion: AcceptedMinion | undefined): { group: string; version: Value } {
  if (isSaltKey(minion?.key))
    return { group: 'Stock Salt minion', version: minion?.compact.grains?.get('saltversion') ?? null };
  const version = minion?.compact.grains?.get('brineversion') ?? null;
  if (version === null) return { group: 'Minion offline', version };
  const order = str(version).localeCompare(BRINE_VERSION, 'en', { numeric: true });
  if (order === 0) return { group: 'Up to date', version };
  return { group: order < 0 ? 'Minion requires update' : 'Minion newer than master', version };
}

interface ManageParts extends KeyChangeParts {
  config: MasterConfig;
  roster: Pick<Roster, 'ids' | 'get' | 'resolve'>;
  links: Pick<MinionLinks, 'whoIsUp' | 'settled' | 'lastSeen'>;
  presence: Pick<Presence, 'whereIs'>;
}

/** The agent of salt-ssh has a `pki_dir` of its own, so the installed minion is asked. */
const ASK_FINGERPRINT = { fun: 'salt-call --local --out=json key.finger', args: [], kwargs: new Dict() };

/** Accepts the pending key of an id if the host has shown its fingerprint. Gives the reason if it does not. */
async function acceptShown(id: string, shown: string, parts: ManageParts): Promise<string | undefined> {
  const keys = (await new KeyRing(parts.records).list()).filter((listed) => listed.id === id);
  const listed = keys.find(({ key }) => fingerprint(key) === shown);
  if (!listed)
    return keys.length > 0
      ? `The host's key, ${shown}, is not the one that salt-key has`
      : 'salt-key has no key for it';
  if (listed.state === 'accepted') return undefined;
  if (listed.state !== 'pending') return `Its key is ${listed.state}`;
  const [isChanged] = await changeKeys('accept', [listed], parts);
  return isChanged ? undefined : 'Its key changed meanwhile';
}

export function manageRunners(parts: ManageParts): Runners {
  const { config, records, roster, links, sessions, presence: locations } = parts;
  const resolve = targetResolver(roster);

  async function status(ids: string[]): Promise<{ up: string[]; down: string[] }> {
    const up = new Set(await links.whoIsUp(ids));
    return { up: [...up], down: ids.filter((id) => !up.has(id)) };
  }

  function presence(side: 'up' | 'down'): Runner {
    return defineRunner({
      doc: `The minions that are ${side === 'up' ? '' : 'not '}connected.`,
      params: {
        subset: param.commaList('Only these ids.').optional(),
        show_ip: param.flag('Give each that is connected as a pair of its id and its address.').default(false),
      },
      async run({ subset, show_ip }) {
        const ids = roster.ids().filter((id) => !subset || subset.includes(id));
        const found = (await status(ids))[side];
        return show_ip && side === 'up' ? found.map((id) => [id, locations.whereIs(id)?.address ?? null]) : found;
      },
    });
  }

  return {
    'manage.status': defineRunner({
      doc: 'Which minions are up and which are down. Any that wait for an approval of their grains are under `unapproved` too.',
      params: { output: param.ignored('The result is always printed.'), ...params },
      async run(args, context) {
        const ids = resolve(args, context);
        const waiting = await new KeyRing(records).unapproved();
        const unapproved = ids.filter((id) => waiting.has(id));
        return { ...(await status(ids)), ...(unapproved.length > 0 && { unapproved }) };
      },
    }),
    'manage.up': defineRunner({
      doc: 'The minions that are up.',
      params,
      run: async (args, context) => (await status(resolve(args, context))).up,
    }),
    'manage.down': defineRunner({
      doc: 'The minions that are down.',
      params: { removekeys: param.flag('Delete their keys too.').default(false), ...params },
      async run(args, context) {
        const ids = resolve(args, context);
        if (args.removekeys) await links.settled(ids);
        const { down } = await status(ids);
        for (const id of args.removekeys ? down : []) {
          await records.store.commit([records.keys.delete(id), ...records.forgetMinion(id)]);
          await sessions.keyChanged(id);
        }
        return down;
      },
    }),
    'manage.safe_accept': defineActingRunner({
      doc: "Accepts the pending keys of the roster's hosts, after comparing each fingerprint over SSH. Gives the accepted ones, and the failures.",
      params: { target: param.value('Hosts of the roster.'), tgt_type: targetParams.tgt_type },
      async run({ target, tgt_type }, { run, reply }) {
        const { runOverSsh } = await import('@brine/command/ssh');
        const job = { target, targetType: tgt_type, call: ASK_FINGERPRINT, raw: true };
        const { answers } = await runOverSsh(str(config.opts.get('config_dir') ?? ''), job, run.signal);
        const accepted = new Dict();
        const failures = new Dict();
        for (const { id, value } of answers) {
          const shown = /(?:[\da-f]{2}:){31}[\da-f]{2}/.exec(
            str(isDict(value) ? (value.get('stdout') ?? '') : ''),
          )?.[0];
          const failure = shown ? await acceptShown(id, shown, parts) : value;
          if (failure === undefined) accepted.set(id, shown ?? null);
          else failures.set(id, failure);
        }
        reply.retcode = Number(failures.size > 0);
        return [accepted, failures];
      },
    }),
    'manage.last_seen': defineRunner({
      doc: 'When each minion that is down was last connected, or None if it never was.',
      params: targetParams,
      async run(args, context) {
        const { down } = await status(resolve(args, context));
        const seen = down.map((id) => links.lastSeen(id));
        return new Dict(
          down.map((id, index) => [id, seen[index] === undefined ? null : new Date(seen[index]).toISOString()]),
        );
      },
    }),
    'manage.versions': defineRunner({
      doc: "Each minion's release, against the master's.",
      params: {},
      run() {
        const groups = new Map<string, Dict>();
        for (const id of roster.ids()) {
          const { group, version } = releaseOf(roster.get(id));
          groups.set(group, (groups.get(group) ?? new Dict()).set(id, version));
        }
        return new Dict([['Master', BRINE_VERSION], ...groups]);
      },
    }),
    ...Object.fromEntries(
      ['present', 'alived', 'joined', 'allowed', 'reaped', 'list_state'].map((name) => [
        `manage.${name}`,
        presence('up'),
      ]),
    ),
    ...Object.fromEntries(
      ['not_present', 'not_alived', 'not_joined', 'not_allowed', 'not_reaped', 'list_not_state'].map((name) => [
        `manage.${name}`,
        presence('down'),
      ]),
    ),
  };
}
