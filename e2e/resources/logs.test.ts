import { expect, it } from 'vitest';
import { describeInSandbox } from '../support/sandbox.ts';

describeInSandbox('logs', { programs: ['/lib/systemd/systemd', 'logger'], systemd: true }, (box) => {
  it('reach the journal with their priority, through standard error and through /dev/log', async () => {
    const call = `$(command -v node) $(command -v salt-call) --local log.error boiling`;
    await box.sh(`systemd-run --wait --unit=kettle ${call} --log-file file:///dev/log/LOG_LOCAL3`);
    const errors = (match: string) =>
      expect.poll(() => box.sh(`journalctl -o cat PRIORITY=3 ${match}`), { interval: 200 });
    await errors('_TRANSPORT=stdout').toContain('[ERROR   ] boiling');
    await errors('SYSLOG_IDENTIFIER=salt-call SYSLOG_FACILITY=19').toContain('[ERROR   ] boiling');
  });
});
