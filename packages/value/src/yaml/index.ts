export { type DumpYamlOptions, dumpYaml } from './dump.ts';
export { parseYaml, parseYamlWithPositions } from './parse.ts';
export { resolvePlain } from './schema.ts';
