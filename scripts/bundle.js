// Bundles the app in the working folder: one entry for each command, and one for each program that these start.
// The chunks are CommonJS, for load-chunk.cjs: Node loads ES modules several times slower and without saved bytecode.
import { createHash } from 'node:crypto';
import { copyFileSync, cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'rolldown';
import { saveBytecode } from './bytecode.js';

const readManifest = (path) => JSON.parse(readFileSync(path, 'utf8'));
const names = [
  ...Object.keys(readManifest('package.json').bin),
  'worker',
  'seal-undo',
  'agent',
  'enrol',
  'client',
  'python-bridge',
  'console',
].filter((name) => existsSync(`src/${name}.ts`));
// The native packages are the root's only dependencies. ssh2 looks for two optional ones, and does without.
const external = [
  ...Object.keys(readManifest(new URL('../package.json', import.meta.url)).dependencies),
  'cpu-features',
  /\.node$/,
];

const { output } = await build({
  input: names.map((name) => `src/${name}.ts`),
  platform: 'node',
  external,
  transform: { target: 'node20.19' },
  resolve: {
    mainFields: ['module', 'main'],
    // Unlike its build for Node, this one is of ES modules, so what is unused is left out.
    alias: { yaml: join(dirname(fileURLToPath(import.meta.resolve('yaml/package.json'))), 'browser/dist/index.js') },
  },
  // Loading an entry runs its command, so no chunk may need one for the code that they share.
  preserveEntrySignatures: 'strict',
  // What one command loads on first use, another may need at once.
  checks: { ineffectiveDynamicImport: false },
  // It would otherwise fail only when it is first used.
  onLog: (level, log, report) => report(log.code === 'UNRESOLVED_IMPORT' ? 'error' : level, log),
  write: false,
  output: {
    format: 'cjs',
    strict: true,
    entryFileNames: '[name]-main.js',
    // import() does not work in a Script.
    dynamicImportInCjs: false,
    comments: { legal: true, annotation: false, jsdoc: false },
    // Names and lines stay, for stack traces. V8 keeps the source, in half the room if it is ASCII.
    minify: { compress: false, mangle: false, codegen: { removeWhitespace: false, asciiOnly: true } },
  },
});

rmSync('dist', { recursive: true, force: true });
mkdirSync('dist');
for (const { fileName, code } of output)
  writeFileSync(`dist/${fileName}`, `(function (exports, require, module, __filename, __dirname) {${code}\n})`);
saveBytecode('dist');
for (const name of names)
  writeFileSync(`dist/${name}.js`, `module.exports = require('./load-chunk.cjs')('./${name}-main.js');\n`);
copyFileSync(new URL('load-chunk.cjs', import.meta.url), 'dist/load-chunk.cjs');
cpSync(new URL('../packages/extensions/src/python', import.meta.url), 'dist/python', { recursive: true });
writeFileSync('dist/package.json', '{ "type": "commonjs" }\n');

// salt-ssh sends this folder to hosts, which keep each build under its hash.
if (names.includes('agent')) {
  const hash = createHash('sha256');
  for (const name of readdirSync('dist', { recursive: true }).sort()) {
    if (/\.(c?js|py)$/.test(name)) hash.update(`${name}\0`).update(readFileSync(join('dist', name)));
  }
  writeFileSync('dist/build-id', hash.digest('hex').slice(0, 20));
}
