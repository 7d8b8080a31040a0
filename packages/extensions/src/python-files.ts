import { existsSync } from 'node:fs';
import { join } from 'node:path';

/** Whether a tree's Python can import this `salt.*` module without `salt_python`. */
export function hasSaltHelper(module: string): boolean {
  // Each of these stands for the built-in functions of that name.
  if (module.startsWith('salt.modules.')) return true;
  const path = join(import.meta.dirname, 'python', ...module.split('.'));
  return existsSync(path) || existsSync(`${path}.py`);
}

/** The script that `brine compare` gives to Salt's own Python. */
export const saltSideScript = (): string => join(import.meta.dirname, 'python', 'compare', 'salt_side.py');
