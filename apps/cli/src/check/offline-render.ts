import { createContext, detachedAgent } from '@brine/execution';
import { catalog } from '@brine/modules';
import { compilePillar, type DataSource, findSls, observer } from '@brine/render';
import { nextJid } from '@brine/runtime';
import type { CompiledPillar, Context } from '@brine/sdk';
import { BrineError, Dict, deepCopy, type Value } from '@brine/value';
import { HELD_BACK, heldBack, holdBack, screenOutside } from './blocked-functions.ts';
import { ANOTHER_ROOT, type Findings, type Place, partMessage, type Severity } from './findings.ts';
import type { Site, Subject } from './site.ts';

export interface TopEntry {
  saltenv: string;
  target: Value;
  entries: Value[];
  matched: boolean;
}

/** What a template says when it reaches for a grain or a pillar key that is not there. */
const LACKS_DATA = /has no (attribute|element)|is undefined|NoneType|KeyError/;

/** The first folder of a source, a template or an SLS that is not there. */
const MISSING_BELOW =
  /^There is no salt:\/\/([^/ ]+)\/\S|^template not found: ([\w-]+)\/|^Unknown include: .*?: ([\w-]+)\./;

/** As in a decryption, the line end after a message goes with it. */
const ENCRYPTED = /-----BEGIN PGP MESSAGE-----.*?(?:-----END PGP MESSAGE-----(?:\n+$)?|$)/gs;
/** Takes the place of an encrypted value. It is one plain word, and valid base64, so most templates can use it. */
export const STAND_IN = 'valueNotDecrypted000';

/** One minion's renders of one tree, the pillar's or the states', with nothing applied. */
export class OfflineRender {
  readonly context: Context;
  readonly top: TopEntry[] = [];
  readonly #topFiles: DataSource[] = [];
  readonly #pending: Promise<void>[] = [];
  readonly subject: Subject;
  readonly site: Site;
  readonly #findings: Findings;

  /** With a pillar, it is of the states. */
  constructor(site: Site, subject: Subject, findings: Findings, pillar?: CompiledPillar) {
    this.subject = subject;
    this.site = site;
    this.#findings = findings;
    const currentPillar = async (): Promise<CompiledPillar> => pillar ?? { data: new Dict(), secrets: [] };
    const restrained = { ...catalog, ...site.registries };
    this.context = createContext(restrained, {
      jid: nextJid(),
      opts: deepCopy(pillar ? site.stateOpts : site.pillarOpts).set('id', subject.id),
      grains: deepCopy(subject.grains),
      files: pillar ? site.files : site.pillarFiles,
      builtInOnly: !site.execute,
      agent: {
        ...detachedAgent(`here, and so ${HELD_BACK}`),
        ...(pillar && { currentPillar, freshPillar: currentPillar }),
        askMaster: (name) => holdBack(name, 'master'),
        // Pillar is rendered on the master, which no check starts.
        ...(!pillar && { onMaster: () => holdBack('A runner, or a job for other minions,', 'master') }),
      },
      log: () => {},
      signal: new AbortController().signal,
    });
    const watching = observer.get(this.context);
    watching.topFile = (source) => void this.#topFiles.push(source);
    watching.target = (saltenv, target, entries, matched) => void this.top.push({ saltenv, target, entries, matched });
    if (site.execute) return;
    watching.outside = screenOutside;
    // gpg writes in its folder, and leaves an agent running.
    watching.insteadOfDecrypting = (text, renderer, place) => {
      const plain = text.replace(ENCRYPTED, STAND_IN);
      if (renderer === 'gpg' && plain === text) return text;
      // The whole file is encrypted, so there is nothing to go on with.
      if (/^#!.*\s+(\S+)\s*$/.exec(plain)?.[1] === STAND_IN) holdBack(`${place}: The decryption of this file`, 'acts');
      const message = `What is encrypted with ${renderer} was not decrypted. --execute decrypts it.`;
      const file = place?.replace(/, line \d+$/, '');
      this.#pending.push(this.report('unchecked', file ? `${file}: ${message}` : message));
      return plain;
    };
  }

  /** The pillar, or `undefined` with a finding that says why not. */
  async compilePillar(): Promise<CompiledPillar | undefined> {
    try {
      return await compilePillar(
        this.context,
        {},
        this.site.fetched?.gitTrees ?? (() => holdBack('ext_pillar git', 'fetches')),
      );
    } catch (error) {
      if (!(error instanceof BrineError)) throw error;
      const { message } = error.cause instanceof BrineError ? error.cause : error;
      const [, source = ''] = /^There is no ext_pillar '([^']*)'/.exec(message) ?? [];
      await this.reportRender(this.site.ownPillars.has(source) ? heldBack(`ext_pillar ${source}`, 'own') : message);
      return undefined;
    }
  }

  /** Ends what the renders started, and waits for the findings that were made in the middle of one. */
  async finish(): Promise<void> {
    this.context.extensions.close();
    await Promise.all(this.#pending);
  }

  async placeIn({ path, saltenv = 'base', files, locate }: DataSource, keys: Value[]): Promise<Place> {
    const { file, line } = partMessage(locate?.(keys) ?? '');
    return { file: files ? await this.#onDisk(saltenv, file ?? path, files) : path, line };
  }

  /** The place of a target in its top file, or of one of its entries. */
  async placeOfTarget({ saltenv, target }: TopEntry, ...below: Value[]): Promise<Place> {
    const keys = [saltenv, target, ...below];
    const source = this.#topFiles.findLast(({ locate }) => locate?.(keys)) ?? this.#topFiles[0];
    return source ? this.placeIn(source, keys) : { file: null, line: null };
  }

  /** What lacks data that the check was not given may well be right for the real minions. */
  reportRender(problem: string, saltenv?: string, severity: Severity = 'error'): Promise<void> {
    const { message } = partMessage(problem);
    const mayBeRight =
      (this.subject.guessed && LACKS_DATA.test(message)) ||
      problem.includes(STAND_IN) ||
      (this.site.isBareTree && message.includes('there is no nodegroup'));
    return this.report(mayBeRight ? 'unchecked' : severity, problem, saltenv);
  }

  report(severity: Severity, problem: string, saltenv?: string): Promise<void> {
    return this.reportAt(severity, problem, partMessage(problem).message, saltenv);
  }

  /** `where` is any text that names a place as Brine's messages do. */
  async reportAt(severity: Severity, where: string, message: string, saltenv = 'base'): Promise<void> {
    const written = partMessage(where);
    const [, environment = saltenv, sls] = /SLS '([^':]+):([^']*)'/.exec(where) ?? [];
    // The files of an external pillar are not those of the roots.
    const place = where.startsWith('ext_pillar ')
      ? { file: written.file, line: written.line }
      : written.file
        ? { line: written.line, file: await this.#onDisk(environment, written.file) }
        : await this.#placeByName(message, environment, sls);
    const told = (await this.#mayBeInAnotherRoot(message, saltenv)) ? `${message} ${ANOTHER_ROOT}` : message;
    const found = { ...place, message: this.context.secrets.mask(told) };
    this.#findings.add(message.includes(STAND_IN) ? 'unchecked' : severity, found, this.subject.id);
  }

  /** Without a configuration, nothing says that the folders given are all the roots. */
  async #mayBeInAnotherRoot(message: string, saltenv: string): Promise<boolean> {
    const folder = MISSING_BELOW.exec(message)?.slice(1).find(Boolean);
    if (!folder || !this.site.isBareTree) return false;
    return (await this.context.files.list(saltenv, folder)).files.length === 0;
  }

  /** For a message with no place of its own: the SLS file that it is about, or the top entry that it names. */
  async #placeByName(message: string, saltenv: string, sls: string | undefined): Promise<Place> {
    const file = sls === undefined ? undefined : await findSls(this.context.files, saltenv, sls);
    if (file) return { file: await this.#onDisk(saltenv, file.path), line: 1 };
    const [, name = '', includer] = /'([^']*)'(?: is included by '([^']*)')?/.exec(message) ?? [];
    const including = includer && (await findSls(this.context.files, saltenv, includer));
    if (including) {
      const index = including.text.split('\n').findIndex((line) => line.includes(name.replace(/.*\./, '')));
      return { file: await this.#onDisk(saltenv, including.path), line: Math.max(index, 0) + 1 };
    }
    const entry = this.top.find(({ matched, entries }) => matched && entries.includes(name));
    if (entry) return this.placeOfTarget(entry, entry.entries.indexOf(name));
    const target = /top file's target '(.*)' is not valid/.exec(message)?.[1];
    return target ? this.placeOfTarget({ saltenv, target, entries: [], matched: false }) : { file: null, line: null };
  }

  async #onDisk(saltenv: string, path: string, files = this.context.files): Promise<string> {
    for (const environment of path.startsWith('/') ? [] : [saltenv, ...(await files.environments())]) {
      const found = await files.localPath(environment, path);
      const scratch = this.site.fetched?.folder;
      if (found) return scratch && found.startsWith(scratch) ? `git:${path}` : found;
    }
    return path;
  }
}
