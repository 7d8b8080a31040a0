// Encrypts the old contents that a state run has set aside. `packages/modules/src/undo/sealer.ts` starts it.
import { runCommand } from '@brine/command';
import { sealBatches } from '@brine/modules/seal-undo';
import { dict } from '@brine/value';

void runCommand('seal-undo', async () => {
  const [options = '{}', ...batches] = process.argv.slice(2);
  await sealBatches({ opts: dict(JSON.parse(options)) }, batches);
  return 0;
});
