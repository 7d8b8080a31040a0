import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';

/** With every function compiled, so that none is parsed when it is first called. */
function bytecodeOf(source, filename) {
  setFlagsFromString('--no-lazy');
  const script = new Script(source, { filename });
  // Bytecode is only taken under the flags that it was saved with.
  setFlagsFromString('--lazy');
  return script.createCachedData();
}

/** Saves it beside each chunk of a bundle, for the Node that runs this. */
export function saveBytecode(folder) {
  for (const name of readdirSync(folder).filter((name) => name.endsWith('.js'))) {
    const path = join(folder, name);
    const source = readFileSync(path, 'utf8');
    if (source.startsWith('(function (exports'))
      writeFileSync(`${path}.${process.platform}-${process.arch}.bytecode`, bytecodeOf(source, name));
  }
}
