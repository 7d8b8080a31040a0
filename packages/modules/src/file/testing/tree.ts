import { execFileSync } from 'node:child_process';
import { readFileSync, readlinkSync } from 'node:fs';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join, relative } from 'node:path';
import type { PlainRecord } from '@brine/value';
import { expect, onTestFinished } from 'vitest';
import { walk } from '../../shared/fs/paths.ts';
import { type RunOptions, runState, testContext } from '../../testing/context.ts';

/** A scratch folder with an empty `out/`, and short ways to act on it. */
export function scratch(setup: Parameters<typeof testContext>[0] = {}) {
  const { context, root } = testContext(setup);
  const sh = (line: string): string =>
    execFileSync('sh', ['-ec', `umask 022; ${line}`], { cwd: root, encoding: 'utf8' });
  sh('mkdir -p out states');
  const out = (path = ''): string => join(root, 'out', path);

  /** Everything below `out/`: a file's bytes as Latin-1, a link as `-> target`, a folder as `/`. */
  const tree = (): Record<string, string> =>
    Object.fromEntries(
      Array.from(walk(out()), ({ path, stats }) => {
        const other = stats.isSymbolicLink() ? `-> ${readlinkSync(path)}` : stats.isDirectory() ? '/' : 'special';
        return [relative(out(), path), stats.isFile() ? readFileSync(path, 'latin1') : other];
      }),
    );
  const stamps = (): string[] => Array.from(walk(out()), ({ path, stats }) => `${path} ${stats.ino} ${stats.ctimeMs}`);
  const apply = (name: string, args: PlainRecord, options?: RunOptions) => runState(context, name, args, options);

  /** Asserts that a dry run predicts and touches nothing, a real run changes, and a second run does not. */
  async function converge(name: string, args: PlainRecord) {
    const before = stamps();
    expect(await runState(context, name, args, { test: true })).toMatchObject({ result: null });
    expect(stamps()).toEqual(before);
    const applied = await apply(name, args, { replan: false });
    expect(applied.result, applied.comment).toBe(true);
    expect(applied.changes).not.toEqual({});
    const after = stamps();
    const again = await apply(name, args);
    expect([again.result, again.changes]).toEqual([true, {}]);
    expect(stamps()).toEqual(after);
    return applied.changes as Record<string, unknown>;
  }

  /** The message with which a state fails, having changed nothing. */
  async function refusal(name: string, args: PlainRecord): Promise<string> {
    const before = tree();
    const outcome = await apply(name, args).catch((error: Error) => {
      expect(error.name, error.stack).toMatch(/^(?!Type|Range).+Error$/);
      return { result: false, comment: error.message };
    });
    expect(outcome.result, outcome.comment).toBe(false);
    expect(tree()).toEqual(before);
    return outcome.comment;
  }

  return { context, root, out, sh, tree, apply, converge, refusal };
}

/** A server on loopback for one test. Gives its origin. */
export async function serve(listener: RequestListener): Promise<string> {
  const server = createServer(listener);
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
