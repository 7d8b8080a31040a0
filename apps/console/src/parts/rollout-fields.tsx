import type { ReactNode } from 'react';
import { Check, Input } from './controls.tsx';

/** Named as the fields of a request are. */
export const RolloutFields = (): ReactNode => (
  <details>
    <summary>Batch and waves</summary>
    <div className="grid">
      <Input name="batch" label="Batch" placeholder="10%" hint="At most this many minions at a time." />
      <Input name="waves" label="Waves" placeholder="1,10%,50%" hint="The rest are the last wave." />
      <Input name="check" label="Health check" placeholder="service.status nginx" hint="Each minion must pass it." />
      <Input name="soak" label="Soak" placeholder="5m" hint="Wait between waves, and check again." />
      <Input name="max_failures" label="Failures that halt it" inputMode="numeric" hint="With waves, 1 unless given." />
      <div className="stack tight">
        <Check name="pause" label="Pause after each wave" />
        <Check name="undo" label="Undo a state run if the rollout fails" />
      </div>
    </div>
  </details>
);
