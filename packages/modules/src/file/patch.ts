import { resolve } from 'node:path';
import type { Context } from '@brine/sdk';
import { isFolder } from '../shared/fs/paths.ts';
import { linkDestination } from '../shared/fs/write.ts';
import { type Ran, runAll } from './programs.ts';

/** Runs `patch` on a file or in a folder. It asks no questions and, unless told to, leaves no rejects behind. */
export function runPatch(context: Context, path: string, patch: Uint8Array, options: readonly string[]): Promise<Ran> {
  const given = (pattern: RegExp): boolean => options.some((option) => pattern.test(option));
  const defaults = ['--forward', '--batch', ...(given(/^(-r|--reject-file)/) ? [] : ['--reject-file=-'])];
  const strip = given(/^(-p|--strip)/) ? [] : ['--strip=0'];
  const target = isFolder(path) ? [`--directory=${path}`, ...strip] : [linkDestination(resolve(path))];
  return runAll(context, ['patch', ...defaults, ...options, ...target], { stdin: patch });
}
