import type { Context } from '@brine/sdk';
import type { Plain } from '@brine/value';
import type { VersionScheme } from './versions.ts';

/** Names lead to versions, oldest first: rpm may hold several kernels. A foreign package's name has its architecture. */
export type Versions = Map<string, string[]>;

export interface Inventory {
  installed: Versions;
  /** Left half-installed by a failure. */
  broken: Versions;
  /** Removed, but for their configuration files. */
  leftOver: Versions;
  /** Installed, but marked to be purged. */
  purgeDesired: Versions;
  /** Drops from a name the architecture that goes without saying on this machine. */
  normalize(name: string): string;
}

/** Which repositories to consult. A manager passes over what it has no notion of. */
export interface RepoOptions {
  fromrepo?: string | undefined;
  enablerepo?: readonly string[] | undefined;
  disablerepo?: readonly string[] | undefined;
  disableexcludes?: string | undefined;
  exclude?: readonly string[] | undefined;
  setopt?: readonly string[] | undefined;
}

export interface RefreshOptions extends RepoOptions {
  cache_valid_time?: number | undefined;
  failhard?: boolean | undefined;
}

export interface ChangeOptions extends RefreshOptions {
  env?: Record<string, string> | undefined;
  skip_verify?: boolean | undefined;
  install_recommends?: boolean | undefined;
  only_upgrade?: boolean | undefined;
  force_yes?: boolean | undefined;
  force_conf_new?: boolean | undefined;
  allow_downgrades?: boolean | undefined;
  downloadonly?: boolean | undefined;
  reinstall?: boolean | undefined;
  update_holds?: boolean | undefined;
  dist_upgrade?: boolean | undefined;
  minimal?: boolean | undefined;
  security?: boolean | undefined;
}

export interface Target {
  name: string;
  /** Exactly as a repository or the package database spells it. */
  version?: string | undefined;
  /** A package file to install, whose name ends in the manager's `extension`. */
  file?: string | undefined;
}

/** What differs between package managers. Whatever changes the machine throws an ExecutionError if it fails. */
export interface PackageManager {
  kind: 'apt' | 'dnf' | 'zypper' | 'pacman' | 'apk';
  extension: string;
  scheme: VersionScheme;
  /** What `changes` calls a package that is not held. */
  notHeld: string;
  /** Whether a held package that is asked for by name changes even without `update_holds`. */
  overridesHolds: boolean;

  inventory(context: Context): Promise<Inventory>;
  holds(context: Context): Promise<Set<string>>;
  /** Whether an installed package offers this name as a virtual package or capability. */
  isProvided(context: Context, name: string): Promise<boolean>;
  /** False until the index is first fetched, where the manager does not do that by itself. */
  hasIndex(): boolean;
  /** The version of each that would be installed. It may be left out where it is no newer than the installed one. */
  candidates(context: Context, names: readonly string[], options: RepoOptions): Promise<Map<string, string>>;
  /** Every version on offer. Names may be globs. */
  available(context: Context, names: readonly string[], options: RepoOptions): Promise<Versions>;
  /** The same by repository, where the manager's repositories have names. */
  availableByRepo?(context: Context, names: readonly string[], options: RepoOptions): Promise<Map<string, Versions>>;
  upgrades(context: Context, options: ChangeOptions): Promise<Map<string, string>>;
  /** The packages that nothing needs any more. */
  unneeded(context: Context): Promise<string[]>;
  readPackageFile(context: Context, path: string): Promise<{ name: string; version: string }>;
  /** Where downloaded packages wait. */
  downloadFolder(): string;
  owner(context: Context, path: string): Promise<string | undefined>;
  files(context: Context, name: string): Promise<string[]>;
  /** Installed packages, with Salt's names for their fields. */
  describe(context: Context, names: readonly string[]): Promise<[name: string, Record<string, string | number>][]>;

  refresh(context: Context, options: RefreshOptions): Promise<Plain>;
  install(context: Context, targets: readonly Target[], options: ChangeOptions): Promise<void>;
  remove(context: Context, targets: readonly Target[], purge: boolean, options: ChangeOptions): Promise<void>;
  /** With no names, everything. */
  upgrade(context: Context, names: readonly string[], options: ChangeOptions): Promise<void>;
  setHeld(context: Context, names: readonly string[], held: boolean): Promise<void>;
}
