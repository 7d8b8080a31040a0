// Node 20 runs no TypeScript, so the benchmark is bundled first.
import { build } from 'rolldown';

await build({
  input: ['e2e/bench/main.ts', 'e2e/bench/swarm.ts'],
  platform: 'node',
  external: ['zeromq', 'yaml', '@photostructure/sqlite', 'playwright-core'],
  resolve: { mainFields: ['module', 'main'] },
  output: { dir: 'e2e/dist', format: 'esm', cleanDir: true },
});
await import(new URL('../e2e/dist/main.js', import.meta.url).href);
