import type { AppliedRevision } from '@brine/cache';
import type { MasterSettings } from '@brine/config';
import { Backends, FileSourceError } from '@brine/files';
import type { GitPillar, Mirror, Mirrors } from '@brine/files/git';
import type { Applied } from '@brine/protocol';
import type { Logger } from '@brine/runtime';
import { messageOf } from '@brine/value';
import type { EventBus } from '../cluster/events.ts';

const REQUEST_TAG = 'salt/fileserver/fetch';

type Events = Pick<EventBus, 'fire' | 'subscribe'>;

/** Where a master's files and pillar come from, with the git remotes among them kept current. */
export class Sources {
  readonly backends: Backends;
  readonly gitPillar: GitPillar | undefined;
  readonly #events: Events;
  readonly #roles = new Map<string, Mirrors>();
  #asking = false;

  private constructor(backends: Backends, gitPillar: GitPillar | undefined, events: Events) {
    this.backends = backends;
    this.gitPillar = gitPillar;
    this.#events = events;
    if (backends.gitfs) this.#roles.set('gitfs', backends.gitfs.mirrors);
    if (gitPillar) this.#roles.set('git_pillar', gitPillar.mirrors);
  }

  static async open(settings: MasterSettings, events: Events, log: Logger): Promise<Sources> {
    const backends = await Backends.open(settings, settings.fileserver_links_outside_roots, log);
    const hasGit = settings.ext_pillar.some((entry) => entry.has('git'));
    const gitPillar = hasGit ? new (await import('@brine/files/git')).GitPillar(settings, log) : undefined;
    return new Sources(backends, gitPillar, events);
  }

  start(log: Logger): void {
    for (const [role, mirrors] of this.#roles) {
      mirrors.on('news', (mirror) => this.#announce(role, mirror, log));
      mirrors.keepCurrent();
      this.#events.subscribe(`${REQUEST_TAG}/${role}`, () => {
        if (!this.#asking) void mirrors.fetchAll();
      });
    }
  }

  /** Tells of a fetch that changed something or failed. */
  #announce(role: string, mirror: Mirror, log: Logger): void {
    const { origin, failure } = mirror;
    const news = { backend: role, remote: origin.url, changed: !failure, error: failure };
    this.#events.fire(`salt/fileserver/${role}/update`, () => news);
    if (failure) return;
    const warn = (hint: string | undefined): void => {
      if (hint) log.warning(`gitfs: ${hint}`);
    };
    for (const remote of this.backends.gitfs?.remotes ?? []) {
      if (remote.mirror === mirror) void remote.hint().catch(messageOf).then(warn);
    }
  }

  stop(): void {
    for (const mirrors of this.#roles.values()) mirrors.stop();
  }

  /** Each master has its own copies. */
  askOtherMasters(role: 'gitfs' | 'git_pillar'): void {
    this.#asking = true;
    this.#events.fire(`${REQUEST_TAG}/${role}`, () => ({}));
    this.#asking = false;
  }

  /** Whether a job would read other commits now. */
  async hasMovedSince({ files = [], unknown, pillar = [] }: AppliedRevision): Promise<boolean> {
    const { gitfs } = this.backends;
    const environments = [...new Set(files.map(({ environment }) => environment))];
    const now = (await gitfs?.commits((await gitfs.mirrors.current()).id, environments)) ?? [];
    const tips = this.gitPillar?.tips() ?? [];
    const idsOf = (commits: { commit: string }[]): string => commits.map(({ commit }) => commit).join();
    return unknown !== undefined || idsOf(now) !== idsOf(files) || pillar.some((commit) => !tips.includes(commit));
  }

  /** Turns what a minion says that it read into commits. A result is stored even if that cannot be done. */
  async describe({ files, environments, pillar, roots: digest }: Applied): Promise<AppliedRevision> {
    // The digest covers all that was read. Where git alone serves, its commits say that better.
    const roots = files === undefined || this.backends.names.includes('roots') ? digest : undefined;
    try {
      return {
        files: files === undefined ? undefined : await this.backends.gitfs?.commits(files, environments),
        pillar,
        roots,
      };
    } catch (error) {
      if (error instanceof FileSourceError) return { unknown: files, pillar, roots };
      throw error;
    }
  }
}
