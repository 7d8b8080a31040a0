import { Refusal, runProcess, Slots, which } from '@brine/runtime';

const TIMEOUT_SECONDS = 30;
const checks = new Slots(8);

/** Through `pamtester`, which reads the password from its input. A module of PAM that hangs or crashes ends only that. */
export async function checkPam(service: string, user: string, password: string): Promise<boolean> {
  const program = which('pamtester');
  if (!program) throw new Refusal('unavailable', 'external_auth with pam needs the program pamtester on the master');
  // Without the flag, `nullok` in the service would let any password in to an account that has none.
  const argv = [program, '--', service, user, 'authenticate(PAM_DISALLOW_NULL_AUTHTOK)', 'acct_mgmt'];
  const ran = await checks.use(() => runProcess(argv, { stdin: `${password}\n`, timeoutSeconds: TIMEOUT_SECONDS }));
  if (ran.timedOut) throw new Refusal('unavailable', `PAM did not answer within ${TIMEOUT_SECONDS} s`);
  return ran.code === 0;
}

/** None for a user that PAM knows and the system does not. */
export async function systemGroups(user: string): Promise<string[]> {
  const { stdout } = await runProcess(['id', '-Gnz', '--', user], { timeoutSeconds: TIMEOUT_SECONDS });
  return stdout.toString().split('\0').filter(Boolean);
}
