import { stripVTControlCharacters } from 'node:util';
import type { Progress } from '@brine/protocol/views';
import type { Secrets } from '@brine/runtime';
import { hidesResult } from '@brine/sdk';
import { dict, messageOf } from '@brine/value';
import { isUnfinished } from '../../jobs/watchers.ts';
import type { AdminConnection } from '../admin/connection.ts';
import { shortened } from './fields.ts';
import { secretsOfTarget } from './jobs.ts';
import type { Viewer } from './viewer.ts';

const MAX_MINIONS = 12;
const SEND_EVERY_MS = 300;
/** More is kept than shown, so that a secret is whole when it is masked. */
const KEPT_BYTES = 32 * 1024;
const SHOWN_CHARACTERS = 4000;

interface Activity {
  step?: string | undefined;
  tail: Buffer;
  secrets?: Secrets;
}

/** Only whole lines, as the last may end in half a secret. */
function shownOutput(tail: Buffer, secrets: Secrets): string {
  const text = tail.toString();
  const lines = text.slice(0, Math.max(text.lastIndexOf('\n'), text.lastIndexOf('\r'), 0));
  return stripVTControlCharacters(secrets.mask(lines)).slice(-SHOWN_CHARACTERS);
}

/** Sends the state and the latest output of some of a job's minions, as events, until the connection ends. */
export async function followJob(jid: string, viewer: Viewer, { feed, keep }: AdminConnection): Promise<void> {
  const { watchers, specs, roster, log } = viewer.context;
  await viewer.checkSeesJob(jid);
  const { calls } = (await specs.get(jid)).spec;
  const active = new Map<string, Activity>();
  let isStale = false;
  keep(
    watchers.watch(jid, {
      reports(reports) {
        for (const report of reports) if (!isUnfinished(report) && active.delete(report.id)) isStale = true;
      },
      progress({ id, step, output }) {
        if (!active.has(id) && active.size === MAX_MINIONS) return;
        const activity = active.get(id) ?? { tail: Buffer.alloc(0) };
        activity.step = step ?? activity.step;
        if (output && !calls.some(({ fun }) => hidesResult(roster.traitsOn([id])(fun))))
          activity.tail = Buffer.concat([activity.tail, output]).subarray(-KEPT_BYTES);
        active.set(id, activity);
        isStale = true;
      },
    }),
  );

  async function send(): Promise<void> {
    isStale = false;
    const minions: Progress['minions'] = [];
    for (const [id, activity] of [...active]) {
      activity.secrets ??= await secretsOfTarget(jid, id, viewer.context);
      const { step, tail, secrets } = activity;
      minions.push({ id, step: step && shortened(secrets.mask(step), 300), output: shownOutput(tail, secrets) });
    }
    feed.event({ tag: 'progress', data: dict({ minions }) });
  }
  const timer = setInterval(() => {
    if (isStale) send().catch((error) => log.warning(`The progress of job ${jid} was not sent: ${messageOf(error)}`));
  }, SEND_EVERY_MS);
  keep(() => clearInterval(timer));
}
