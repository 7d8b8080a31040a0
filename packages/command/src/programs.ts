import { fileURLToPath } from 'node:url';

/** The command line of another app's program. Each app's bundle lies in `apps/NAME/dist`. */
export const programOf = (app: string, name: string): [string, string] => [
  process.execPath,
  fileURLToPath(new URL(`../../${app}/dist/${name}.js`, import.meta.url)),
];
