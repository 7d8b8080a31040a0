// Bundles the app in the working folder: one entry for each command, and one for its worker.
// esbuild splits only ES modules, which Node loads several times slower and without saved bytecode. So each chunk is
// then rewritten as a function, for load-chunk.cjs.
import { copyFileSync, cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { build, transform } from 'esbuild';
import { linkChunks } from './link-chunks.js';

const TARGET = { platform: 'node', target: 'node20.19', logLevel: 'warning' };
const PRELUDE =
  '"use strict";const __meta={get url(){return __url()}},__loadLater=async(name)=>require(name),' +
  '__exportAll=(all)=>{module.exports=all};';

const readManifest = (path) => JSON.parse(readFileSync(path, 'utf8'));
const names = [...Object.keys(readManifest('package.json').bin), 'worker'].filter((name) =>
  existsSync(`src/${name}.ts`),
);
const entries = names.map((name) => resolve(`src/${name}.ts`));
// The native packages are the root's only dependencies. ssh2 looks for two optional ones, and does without.
const external = [
  ...Object.keys(readManifest(new URL('../package.json', import.meta.url)).dependencies),
  'cpu-features',
  '*.node',
];

/** An entry ends in one top-level `await`, which a function cannot hold. */
const unawaitedEntries = {
  name: 'unawaited-entries',
  setup: ({ onLoad }) =>
    onLoad({ filter: /\/apps\/[^/]+\/src\/[^/]+\.ts$/ }, ({ path }) =>
      entries.includes(path) ? { contents: readFileSync(path, 'utf8').replace(/^await /m, ''), loader: 'ts' } : null,
    ),
};

async function asFunction(text) {
  const withRequire = text.replace(/\bimport\(("(?:\.\/|node:)[^"]+")\)/g, '__loadLater($1)');
  const { code } = await transform(withRequire, {
    ...TARGET,
    format: 'cjs',
    // By now the code of libraries looks like ours, and would draw warnings.
    logLevel: 'error',
    // Names stay, for stack traces and the names of errors.
    minifyWhitespace: true,
    lineLimit: 200,
    define: { 'import.meta.url': '__meta.url', 'import.meta.dirname': '__dirname' },
  });
  return `(function(module,require,__dirname,__url){${PRELUDE}${code}\n})`;
}

/** With every function compiled, so that none is parsed when it is first called. */
function bytecodeOf(source, filename) {
  setFlagsFromString('--no-lazy');
  const script = new Script(source, { filename });
  // Bytecode is only taken under the flags that it was saved with.
  setFlagsFromString('--lazy');
  return script.createCachedData();
}

const { outputFiles } = await build({
  ...TARGET,
  entryPoints: entries,
  entryNames: '[name]-main',
  outdir: 'dist',
  write: false,
  bundle: true,
  splitting: true,
  format: 'esm',
  mainFields: ['module', 'main'],
  external,
  // Unlike its build for Node, this one is of ES modules, so what is unused is left out.
  alias: { yaml: join(dirname(fileURLToPath(import.meta.resolve('yaml/package.json'))), 'browser/dist/index.js') },
  plugins: [unawaitedEntries],
});
const linked = linkChunks(new Map(outputFiles.map(({ path, text }) => [basename(path), text])));
const chunks = await Promise.all(linked.map(async ([name, text]) => [name, await asFunction(text)]));

rmSync('dist', { recursive: true, force: true });
mkdirSync('dist');
for (const [name, source] of chunks) {
  writeFileSync(`dist/${name}`, source);
  if (!/\bimport\(/.test(source))
    writeFileSync(`dist/${name}.${process.platform}-${process.arch}.bytecode`, bytecodeOf(source, name));
}
for (const name of names) writeFileSync(`dist/${name}.js`, `require('./load-chunk.cjs')('./${name}-main.js');\n`);
copyFileSync(new URL('load-chunk.cjs', import.meta.url), 'dist/load-chunk.cjs');
cpSync(new URL('../packages/extensions/src/python', import.meta.url), 'dist/python', { recursive: true });
writeFileSync('dist/package.json', '{ "type": "commonjs" }\n');
