import { execFileSync } from 'node:child_process';
import type { Fleet } from '../support/fleet.ts';

/** Makes `ca.key` and `ca.crt`, and gives a signing policy that uses them. */
export function newAuthority(fleet: Fleet) {
  const line = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=CA -keyout ca.key -out ca.crt';
  execFileSync('openssl', line.split(' '), { cwd: fleet.root, stdio: 'pipe' });
  return {
    signing_private_key: fleet.path('ca.key'),
    signing_cert: fleet.path('ca.crt'),
    basicConstraints: 'critical, CA:false',
    days_valid: 30,
  };
}
