import { flag, listOf, option, text, unlisted } from '../kinds.ts';

/** The returners that a master writes to by itself. Any other is the tree's own, or from Salt's library. */
export const EXPORT_DATABASES = ['pgjsonb', 'postgres', 'postgres_local_cache', 'mysql'] as const;

export const EXPORT_OPTIONS = {
  master_job_cache: unlisted(option(text, 'local_cache', 'A returner that gets a copy of every job and result.')),
  multi_returner: unlisted(option(listOf(text), [], 'The returners that the name `multi_returner` stands for.')),
  ext_job_cache: unlisted(option(text, '', 'Another such returner. The master writes to it, and not the minions.')),
  event_return: unlisted(option(listOf(text), [], 'The returners that get a copy of the events.')),
  event_return_whitelist: unlisted(option(listOf(text), [], 'Globs for the only tags that they get.')),
  event_return_blacklist: unlisted(option(listOf(text), [], 'Globs for tags that they do not get.')),
  archive_jobs: unlisted(
    option(flag, false, "Whether old rows of `master_job_cache`'s tables are moved, not deleted."),
  ),
};

/** The returners that such an option's value stands for. */
export const returnersOf = (
  name: string,
  { multi_returner }: { multi_returner: readonly string[] },
): readonly string[] => (name === 'multi_returner' ? multi_returner : [name]);
