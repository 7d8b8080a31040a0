import { readFileSync } from 'node:fs';
import { unlessMissingSync } from '@brine/runtime';

/** The system's systemd service that this process belongs to, such as `salt-minion.service`. */
export function ownUnit(): string | undefined {
  const groups = unlessMissingSync(() => readFileSync('/proc/self/cgroup', 'utf8')) ?? '';
  return /^\d+:(?:name=systemd)?:(?:\/[^/\n]+\.slice)+\/([^/\n]+\.service)$/m.exec(groups)?.[1];
}
