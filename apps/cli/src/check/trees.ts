import { checkSyntax, expandSls, findSls, listSls } from '@brine/render';
import type { CompiledPillar } from '@brine/sdk';
import { inspectTree, loadTree, readTop } from '@brine/state';
import { Dict } from '@brine/value';
import type { Findings, Severity } from './findings.ts';
import { OfflineRender } from './offline-render.ts';
import type { Site, Subject } from './site.ts';
import { problemOf, StateCheck } from './states.ts';

type Selection = Map<string, string[]>;

/** The name of a state that a requisite, or an `extend`, finds nowhere in its run. */
const ABSENT_STATE =
  /^Referenced state does not exist for requisite \[\w+: \(([^:]+): (.*?)\)\] in state|^Cannot extend ID '(.*?)' in /;

/** By custom, such SLS files are pillar, reactions or top files, so only their syntax can be judged. */
const NOT_STATES = /(^|\.)([\w-]*pillars?|_?reactors?)(\.|$)|[._]top$/;

/** Renders and compiles a site's states for one minion after another. */
export class TreeCheck {
  readonly #site: Site;
  readonly #findings: Findings;
  /** `saltenv:path` of each file that some render has read. */
  readonly #read = new Set<string>();
  /** The IDs, names and SLS names of every state seen. */
  readonly #declared = new Set<string>();
  /** Judged last, when it is known what the other files declare. */
  readonly #postponed: (() => Promise<void>)[] = [];
  #unrendered = false;

  constructor(site: Site, findings: Findings) {
    const { files } = site;
    this.#findings = findings;
    this.#site = {
      ...site,
      files: {
        environments: () => files.environments(),
        list: (saltenv, folder) => files.list(saltenv, folder),
        stat: (saltenv, path) => files.stat(saltenv, path),
        localPath: (saltenv, path) => files.localPath(saltenv, path),
        read: (saltenv, path) => {
          this.#read.add(`${saltenv}:${path}`);
          return files.read(saltenv, path);
        },
      },
    };
  }

  /** Checks the minion's highstate, or else each SLS that `patterns` name as a run of its own. */
  async check(
    subject: Subject,
    given: { pillar?: Dict | undefined; patterns?: string[] | undefined; pillarOnly: boolean },
  ): Promise<void> {
    const pillar = given.pillar ? { data: given.pillar, secrets: [] } : await this.#pillarOf(subject);
    if (!pillar || given.pillarOnly) return;
    const start = (): OfflineRender => new OfflineRender(this.#site, subject, this.#findings, pillar);
    const highstate = start();
    const { files, saltenv } = highstate.context;
    let hasTop = true;
    if (!given.patterns) {
      const problem = await problemOf(async () => {
        const { selection, whyEmpty } = await readTop(highstate.context);
        hasTop = !whyEmpty?.startsWith('No top file');
        if (whyEmpty && hasTop && !subject.guessed) await highstate.report('warning', whyEmpty);
        await this.#checkRun(highstate, selection, false);
      });
      if (problem) await highstate.reportRender(problem);
    }
    await highstate.finish();
    const alone: [saltenv: string, sls: string][] = [];
    for (const pattern of given.patterns ?? []) {
      for (const sls of await expandSls(files, saltenv, pattern)) if (sls !== 'top') alone.push([saltenv, sls]);
    }
    // With nothing to say which minion gets what, every file is tried.
    if (!given.patterns && (subject.guessed || !hasTop)) {
      alone.push(...(await this.#unread()).filter(([, sls]) => !NOT_STATES.test(sls)));
    }
    for (const [environment, sls] of alone) await this.#checkRun(start(), new Map([[environment, [sls]]]), true);
  }

  /** With `syntax`, checks that of the SLS files that were not rendered. Gives their names. */
  async finish(syntax: boolean): Promise<string[]> {
    for (const judge of this.#postponed) await judge();
    const anyone = { id: '', grains: new Dict(), guessed: false };
    const render = new OfflineRender(this.#site, anyone, this.#findings, { data: new Dict(), secrets: [] });
    const unread = await this.#unread();
    for (const [saltenv, sls] of syntax ? unread : []) {
      const problem = await problemOf(async () => {
        const source = await findSls(this.#site.files, saltenv, sls);
        if (source) await checkSyntax(render.context, { ...source, saltenv, sls });
      });
      if (problem) await render.report('error', problem, saltenv);
    }
    return unread.map(([saltenv, sls]) => `${saltenv}:${sls}`);
  }

  async #unread(): Promise<[saltenv: string, sls: string][]> {
    const { files } = this.#site;
    const unread: [string, string][] = [];
    for (const saltenv of await files.environments()) {
      const paths = new Set((await files.list(saltenv)).files);
      for (const sls of await listSls(files, saltenv)) {
        const stem = sls.replaceAll('.', '/');
        // A path with a dot in it, as below .git, cannot be named as an SLS.
        const path = [`${stem}.sls`, `${stem}/init.sls`].find((candidate) => paths.has(candidate));
        if (path && sls !== 'top' && !this.#read.has(`${saltenv}:${path}`)) unread.push([saltenv, sls]);
      }
    }
    return unread;
  }

  async #pillarOf(subject: Subject): Promise<CompiledPillar | undefined> {
    const render = new OfflineRender(this.#site, subject, this.#findings);
    const rendered = await render.compilePillar();
    const cached = rendered ? undefined : await this.#site.lastPillar(subject.id);
    // For a minion that is only guessed at, a missing key is no error anyway.
    const pillar = rendered ?? cached ?? (subject.guessed ? { data: new Dict(), secrets: [] } : undefined);
    if (cached) {
      await render.report('warning', "The states were rendered with the pillar that Salt's master has in its cache.");
    } else if (!rendered) {
      const how = pillar ? 'were rendered with no pillar' : 'were not rendered';
      await render.report('unchecked', `The states ${how}, as the pillar did not render. --pillar gives one.`);
    }
    await render.finish();
    return pillar;
  }

  async #checkRun(render: OfflineRender, selection: Selection, alone: boolean): Promise<void> {
    const unloaded: string[] = [];
    const unreadable = await problemOf(async () => {
      const tree = await loadTree(render.context, selection, (found) => void unloaded.push(...found));
      for (const problem of unloaded) await render.reportRender(problem);
      const isWhole = !unloaded.some((problem) => problem.startsWith('Rendering SLS'));
      this.#unrendered ||= !isWhole;
      const { chunks, problems } = inspectTree(render.context, tree);
      // A tree may keep data in an SLS file, and no state has such a function.
      const isData = alone && chunks.length > 0 && chunks.every(({ fun }) => /\W/.test(fun));
      if (isData) return;
      // An ID without a function has been reported as it was read.
      const news = problems.filter((problem) => unloaded.length === 0 || !problem.endsWith('but no function'));
      for (const problem of news) await this.#reportCompiled(render, problem, isWhole, alone);
      for (const chunk of chunks) {
        for (const name of [chunk.id, chunk.name, chunk.sls ?? '']) this.#declared.add(name);
        await new StateCheck(render, chunk).run();
      }
    });
    if (unreadable) await render.report('error', unreadable);
    await render.finish();
  }

  async #reportCompiled(render: OfflineRender, problem: string, isWhole: boolean, alone: boolean): Promise<void> {
    const absent = ABSENT_STATE.exec(problem);
    const [, module, required, extended = ''] = absent ?? [];
    const name = required ?? extended;
    // The same words for each state that needs it, so that they are shown as one.
    const tell = (severity: Severity, remark: string): Promise<void> =>
      render.reportAt(severity, problem, `This run has no state '${module ? `${module}: ` : ''}${name}'. ${remark}`);
    const inDoubt = (): Promise<void> => tell('unchecked', 'It may be in a file that did not render.');
    if (!absent || (isWhole && !alone)) return render.report('error', problem);
    if (!isWhole) return inDoubt();
    this.#postponed.push(() => {
      if (this.#declared.has(name)) return tell('warning', 'Another SLS has it, and must run with this one.');
      return this.#unrendered ? inDoubt() : render.report('error', problem);
    });
  }
}
