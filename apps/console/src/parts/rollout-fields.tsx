import type { ReactNode } from 'react';
import { Check, Input } from './controls.tsx';

/** Named as the fields of a request are. */
export function RolloutFields({ given = {} }: { given?: Record<string, string> | undefined }): ReactNode {
  const text = (name: string) => ({ name, defaultValue: given[name] });
  const flag = (name: string) => ({ name, defaultChecked: name in given });
  const rare = ['batch_wait', 'check_retries', 'check_interval', 'drain', 'restore', 'reboots', 'reboot_timeout'];
  return (
    <details open={Object.keys(given).length > 0}>
      <summary>Batch and waves</summary>
      <div className="stack">
        <div className="grid">
          <Input {...text('batch')} label="Batch" hint="At most this many at a time, such as 5 or 10%." />
          <Input {...text('waves')} label="Waves" hint="Such as 1,10%,50%. The rest are the last wave." />
          <Input {...text('check')} label="Health check" hint="Such as service.status nginx." />
          <Input {...text('soak')} label="Soak" hint="Wait after each wave, such as 5m, and check again." />
          <Input {...text('max_failures')} label="Failures that halt it" hint="With waves, 1 unless given." />
          <div className="stack tight">
            <Check {...flag('pause')} label="Pause after each wave" />
            <Check {...flag('undo')} label="Undo a state run if the rollout fails" />
          </div>
        </div>
        <details open={rare.some((name) => name in given)}>
          <summary>Draining, retries and reboots</summary>
          <div className="grid">
            <Input {...text('drain')} label="Drain" hint="A call on each minion before the job." />
            <Input {...text('restore')} label="Restore" hint="A call on each minion once it is healthy." />
            <Input {...text('check_retries')} label="Retries of the check" />
            <Input {...text('check_interval')} label="Time between those" />
            <Input {...text('batch_wait')} label="Seconds to wait after each minion" />
            <Input {...text('reboot_timeout')} label="Time that a reboot may take" />
            <Check {...flag('reboots')} label="The job reboots the machine" />
          </div>
        </details>
      </div>
    </details>
  );
}
