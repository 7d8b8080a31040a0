// Copied into each app's dist folder. Loads the bundle's chunks with the bytecode that the build saved beside them.
const { existsSync, readFileSync } = require('node:fs');
const { Script } = require('node:vm');

/** These take milliseconds to load, and many commands import them without calling them. */
const LOADED_ON_USE = new Set(['node:crypto', 'node:child_process', 'node:fs/promises', 'node:worker_threads']);
const loaded = new Map();

function onFirstUse(name) {
  let real;
  const target = () => (real ??= require(name));
  return new Proxy(
    {},
    {
      get: (_, key) => target()[key],
      ownKeys: () => Object.keys(target()),
      getOwnPropertyDescriptor: (_, key) => ({ value: target()[key], enumerable: true, configurable: true }),
    },
  );
}

function compile(filename) {
  const source = readFileSync(filename, 'utf8');
  // V8 takes the bytecode of another platform, and then crashes.
  const bytecode = `${filename}.${process.platform}-${process.arch}.bytecode`;
  const cachedData = existsSync(bytecode) ? readFileSync(bytecode) : undefined;
  // Another release of Node turns the bytecode down, and compiles the source.
  return new Script(source, { filename, cachedData }).runInThisContext();
}

function load(name) {
  if (!name.startsWith('./')) return LOADED_ON_USE.has(name) ? onFirstUse(name) : require(name);
  if (!loaded.has(name)) {
    const filename = __dirname + name.slice(1);
    const chunk = { exports: {} };
    // Two chunks may require each other.
    loaded.set(name, chunk);
    try {
      compile(filename)(chunk.exports, load, chunk, filename, __dirname);
    } catch (error) {
      loaded.delete(name);
      throw error;
    }
  }
  return loaded.get(name).exports;
}

module.exports = load;
