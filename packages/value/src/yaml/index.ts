export { type DumpYamlOptions, dumpYaml, dumpYamlPieces } from './dump.ts';
export { parseYaml, parseYamlWithPositions } from './parse.ts';
export { resolvePlain } from './schema.ts';
