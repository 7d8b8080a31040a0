import { runProcess } from '@brine/runtime';
import type { FunctionCall, MinionAnswer } from '@brine/sdk';
import { BrineError, type Value } from '@brine/value';
import { pack, unpack } from '@brine/value/codec';
import { programOf } from './programs.ts';

/** A job for the hosts of a roster. */
export interface SshJob {
  target: Value;
  targetType: string;
  call: FunctionCall;
  /** The call's `fun` is a line for the host's shell. */
  raw?: boolean | undefined;
  roster?: string | undefined;
  rosterFile?: string | undefined;
  /** How many hosts run at a time, or which share of them. */
  batch?: { size: number; percent: boolean; waitSeconds: number; maxFailures?: number | undefined } | undefined;
  subset?: number | undefined;
}

export interface SshOutcome {
  jid: string;
  answers: MinionAnswer[];
  /** Those that the hosts came to know of. */
  secrets: string[];
}

class SshJobError extends BrineError {}

/** Runs a job in a `salt-ssh` of its own, so that a daemon neither loads it nor waits for its templates. */
export async function runOverSsh(configDir: string, job: SshJob, signal: AbortSignal): Promise<SshOutcome> {
  const argv = [...programOf('ssh', 'salt-ssh'), '--delegated', '--saltfile=/dev/null', `--config-dir=${configDir}`];
  const { code, stdout, stderr } = await runProcess(argv, { stdin: pack(job), signal });
  if (code !== 0) throw new SshJobError(stderr.toString().trim() || `salt-ssh ended with ${code}`);
  return unpack(stdout) as SshOutcome;
}
