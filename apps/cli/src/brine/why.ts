import { readCommandLine, UsageError } from '@brine/command';
import { terminalSafe } from '@brine/output';
import { namesSecret } from '@brine/runtime';
import type { CompiledPillar } from '@brine/sdk';
import { readTop } from '@brine/state';
import { Dict, equals, isDict, str, type Value } from '@brine/value';
import { describeFinding, describePlace, Findings, type Place, shownPath } from '../check/findings.ts';
import { OfflineRender } from '../check/offline-render.ts';
import { Provenance } from '../check/provenance.ts';
import { openSite, SITE_FLAGS, wantsJson } from '../check/site.ts';
import { problemOf } from '../check/states.ts';
import { secretReasons } from './why-secret.ts';

const FLAGS = {
  file_root: { names: '--file-root DIR', doc: 'The state tree, in the place of file_roots.' },
  ...SITE_FLAGS,
} as const;

interface Target extends Place {
  saltenv: string;
  target: string;
  matched: boolean;
  sls: string[];
}

interface Key {
  key: string;
  /** More than one where lists were joined. */
  setBy: Place[];
  overrides: Place[];
  /** Why its value counts as a secret, if it does. */
  secret?: string | undefined;
}

const shown = ({ file, line }: Place): Place => ({ file: file && shownPath(file), line });

function targetsOf(render: OfflineRender): Promise<Target[]> {
  return Promise.all(
    render.top.map(async (entry) => ({
      ...shown(await render.placeOfTarget(entry)),
      saltenv: entry.saltenv,
      target: render.context.secrets.mask(str(entry.target)),
      matched: entry.matched,
      sls: entry.entries.filter((name) => typeof name === 'string'),
    })),
  );
}

/** Below a key that names a secret, the keys may be the secret, as in a table of tokens. */
function* leavesOf(value: Value, path: Value[]): Generator<[Value[], Value]> {
  if (path.length > 0 && (!isDict(value) || value.size === 0 || namesSecret(path.at(-1) ?? null))) yield [path, value];
  else if (isDict(value)) for (const [key, item] of value) yield* leavesOf(item, [...path, key]);
}

async function keysOf(
  render: OfflineRender,
  provenance: Provenance,
  compiled: CompiledPillar,
  wanted?: string,
): Promise<Key[]> {
  const pillar = compiled.data;
  const reasons = secretReasons(compiled, render.context.secrets.names);
  const keys: Key[] = [];
  for (const [path, value] of leavesOf(pillar, [])) {
    const key = path.map(str).join(':');
    if (wanted !== undefined && !`${key}:`.startsWith(`${wanted}:`)) continue;
    const setters = provenance.settersOf(pillar, path);
    const places = await Promise.all(setters.map(async (one) => shown(await render.placeIn(one.source, one.keys))));
    const isJoined = (isDict(value) || Array.isArray(value)) && !equals(setters[0]?.value ?? null, value);
    keys.push({
      key,
      secret: reasons.get(key),
      setBy: isJoined ? places : places.slice(0, 1),
      overrides: isJoined ? [] : places.slice(1),
    });
  }
  return keys;
}

function describeTarget({ matched, saltenv, target, sls, ...place }: Target): string {
  return `  ${matched ? 'matches ' : 'no match'}  ${describePlace(place)}  ${saltenv}: '${target}' -> ${sls.join(', ')}`;
}

function describeKey({ key, setBy, overrides, secret }: Key): string {
  const over = overrides.length > 0 ? `, over ${overrides.map(describePlace).join(', ')}` : '';
  return `  ${key}  ${setBy.map(describePlace).join(' and ') || "the master's options"}${over}${secret ? `  [secret: ${secret}]` : ''}`;
}

/** It prints no value of the pillar, so that none can be a secret. */
export async function why(words: string[]): Promise<number> {
  const { given, positionals } = readCommandLine(
    { name: 'brine why', usage: 'MINION [KEY] [options]', flags: FLAGS },
    words,
  );
  const [id, wanted] = positionals;
  if (!id || positionals.length > 2) throw new UsageError('Name one minion, and at most one pillar key');
  const json = wantsJson(given);
  const site = await openSite(given, given.file_root ? [given.file_root] : [], new Findings());
  const [subject] = await site.subjects(id);
  if (!subject) throw new UsageError(`There is no minion ${id}`);
  const findings = new Findings();
  const note = (message: string): void => findings.add('unchecked', { file: null, line: null, message });
  if (subject.guessed) note(`The grains of ${id} are not known, so this machine's were used. See --grains.`);
  if (site.partial) note(`Top files may be missing, as ${site.partial}.`);
  if (site.unreadTops) note(site.unreadTops);

  const ofPillar = new OfflineRender(site, subject, findings);
  const provenance = new Provenance(ofPillar.context);
  const pillar = await ofPillar.compilePillar();
  await ofPillar.finish();
  ofPillar.context.secrets.addNamed(pillar?.data ?? null);
  const ofStates = new OfflineRender(site, subject, findings, pillar ?? { data: new Dict(), secrets: [] });
  const problem = pillar
    ? await problemOf(() => readTop(ofStates.context))
    : note('The top file of the states was not read, as it may match by pillar.');
  await ofStates.finish();
  if (problem) await ofStates.report('error', problem);

  const keys = pillar ? await keysOf(ofPillar, provenance, pillar, wanted) : [];
  for (const entry of keys) entry.key = ofPillar.context.secrets.mask(entry.key);
  const states = await targetsOf(ofStates);
  const pillarTop = await targetsOf(ofPillar);
  const found = findings.list();
  const section = (title: string, rows: string[]): string =>
    [title, ...(rows.length > 0 ? rows : ['  none'])].join('\n');
  const text = [
    section('Top entries for states:', states.map(describeTarget)),
    section('Top entries for pillar:', pillarTop.map(describeTarget)),
    section('Pillar keys:', keys.map(describeKey)),
    ...found.map((finding) => describeFinding({ ...finding, minions: [] })),
  ];
  const report = { minion: id, states, pillar: pillarTop, keys, findings: found };
  process.stdout.write(`${json ? JSON.stringify(report, null, 2) : terminalSafe(text.join('\n'))}\n`);
  if (!pillar || problem || (wanted !== undefined && keys.length === 0)) return 1;
  return site.partial || site.unreadTops ? 2 : 0;
}
