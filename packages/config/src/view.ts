// Imports the declarations alone, so that a job's thread does not load what reads the files.
import type { Dict, Value } from '@brine/value';
import type { SettingsOf } from './kinds.ts';
import { TOPS_OPTIONS } from './options/git.ts';
import { GUARD_OPTIONS } from './options/guards.ts';
import { HTTP_OPTIONS } from './options/http.ts';
import { EXECUTION_OPTIONS, GRAIN_OPTIONS, IDENTITY_OPTIONS, LINK_OPTIONS } from './options/minion.ts';
import { PROCESS_OPTIONS, pathOptions } from './options/process.ts';
import { EXTENSION_OPTIONS, FILE_OPTIONS, PILLAR_OPTIONS, STATE_OPTIONS, TEMPLATE_OPTIONS } from './options/trees.ts';

const DECLARED = {
  ...IDENTITY_OPTIONS,
  ...LINK_OPTIONS,
  ...EXECUTION_OPTIONS,
  ...GRAIN_OPTIONS,
  ...pathOptions('minion'),
  root_dir: PROCESS_OPTIONS.root_dir,
  ...FILE_OPTIONS,
  ...EXTENSION_OPTIONS,
  ...TOPS_OPTIONS,
  ...PILLAR_OPTIONS,
  ...TEMPLATE_OPTIONS,
  ...STATE_OPTIONS,
  ...HTTP_OPTIONS,
  ...GUARD_OPTIONS,
};

/** Text that Brine itself puts among the options. */
const DERIVED = ['__data_dir', '__role', 'config_dir', 'proxyid'] as const;

/** Honoured as they are given, without a check when the files are read. */
const UNCHECKED = [
  '__master_tops',
  'backend',
  'ca_bundle',
  'disabled_requisites',
  'nacl.config',
  'obfuscate_templates',
  'postgres.bins_dir',
  'state_data',
  'verify_ssl',
] as const;

/** What a job may read of the configuration. An option that is unset has its declared default, which is shared. */
export type Options = Readonly<
  SettingsOf<typeof DECLARED> &
    Record<(typeof DERIVED)[number], string | undefined> &
    Record<(typeof UNCHECKED)[number], Value | undefined>
>;

class View {
  readonly #opts: Dict;

  constructor(opts: Dict) {
    this.#opts = opts;
  }

  static {
    const define = (name: string, fallback?: Value): unknown =>
      Object.defineProperty(View.prototype, name, {
        get(this: View) {
          return this.#opts.get(name) ?? fallback;
        },
      });
    for (const [name, option] of Object.entries(DECLARED)) define(name, option.default);
    for (const name of [...DERIVED, ...UNCHECKED]) define(name);
  }
}

/** A typed view of `opts`, whose values were checked when they were loaded. It copies nothing, and follows changes. */
export const optionsOf = (opts: Dict): Options => new View(opts) as unknown as Options;
