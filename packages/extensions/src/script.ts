import { readFileSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, resolve } from 'node:path';
import { compileFunction } from 'node:vm';
import { retireAfterTask } from '@brine/runtime/workers';
import { type Context, ExecutionError, type Module } from '@brine/sdk';
import { messageOf } from '@brine/value';
import { transform } from 'sucrase';
import type { ExtensionFile } from './folders.ts';
import type { Loaded } from './job.ts';
import * as api from './script-api.ts';

type Exports = Record<string, unknown>;

function neighbour(from: string, request: string): string | undefined {
  const path = resolve(dirname(from), request);
  return [path, `${path}.ts`, `${path}.js`, path.replace(/\.js$/, '.ts')].find(
    (candidate) => /\.[cm]?[jt]s$/.test(candidate) && statSync(candidate, { throwIfNoEntry: false })?.isFile(),
  );
}

/** Node's own loader would keep the first version of a file for good, and Node 20 cannot strip types. */
function evaluate(path: string, modules: Map<string, { exports: Exports }>): Exports {
  const known = modules.get(path);
  if (known) return known.exports;
  const module = { exports: {} };
  modules.set(path, module);
  const { code } = transform(readFileSync(path, 'utf8').replace(/^\uFEFF/, ''), {
    transforms: path.endsWith('ts') ? ['typescript', 'imports'] : ['imports'],
    disableESTransforms: true,
  });
  const load = (request: string): unknown => {
    if (request === 'brine') return api;
    const own = request.startsWith('.') ? neighbour(path, request) : undefined;
    return own ? evaluate(own, modules) : createRequire(path)(request);
  };
  const body = compileFunction(code, ['module', 'exports', 'require', '__dirname'], { filename: path });
  body(module, module.exports, load, dirname(path));
  return module.exports;
}

/** Runs a TypeScript or JavaScript file, and gives its default export, or else its named ones. */
export function loadScript({ path, label }: ExtensionFile): Exports {
  // Its timers and globals must not meet the next job.
  retireAfterTask();
  try {
    const exported = evaluate(path, new Map());
    return (exported.default ?? exported) as Exports;
  } catch (cause) {
    throw new ExecutionError(`${label}: ${messageOf(cause).split('\n')[0]}`, { cause });
  }
}

/** The functions are the file's named exports, or those of a module that is its default export. */
export function loadScriptModule(kind: string, file: ExtensionFile, context: Context): Loaded {
  const whole = loadScript(file) as Partial<Module<unknown>>;
  const obstacle = whole.unavailable?.(context);
  if (obstacle) return { obstacle };
  const [method, maker] = kind === 'states' ? ['plan', 'defineState'] : ['run', 'defineFunction'];
  const members = Object.entries((whole.functions ?? whole) as Record<string, Exports | undefined>)
    .filter(([, member]) => typeof member?.[method] === 'function')
    .map(([name, member]) => [name, { doc: '', params: {}, ...member }]);
  if (members.length === 0) return { obstacle: `${file.label} exports nothing that was made with ${maker}.` };
  return { name: file.stem, module: { doc: whole.doc ?? '', functions: Object.fromEntries(members) } };
}
