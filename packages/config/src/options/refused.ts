import type { Value } from '@brine/value';

interface Refusal {
  /** What an operator who set it relies on. It completes "which would ...". */
  would: string;
  /** Set where Salt reads the option on one side only. */
  side?: 'master' | 'minion';
  /** Whether a value asks for that. Otherwise any does that is not empty or False. */
  restricts?: (value: Value) => boolean;
}

/** Salt's options that restrict something and that Brine does not honour. Running without them would be unsafe. */
export const REFUSED_OPTIONS: Record<string, Refusal> = {
  ssl: { would: 'require TLS certificates' },
  fips_mode: { would: 'allow only FIPS-approved cryptography' },
  'cache.redis.cluster_mode': { side: 'master', would: 'hold the master to a Redis Cluster' },
  key_pass: { side: 'master', would: "encrypt the master's private key" },
};
