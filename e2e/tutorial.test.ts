// Follows docs/tutorial.md: saves its files, runs the commands of its `console` blocks and compares what they print.
import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { freePort, REPOSITORY, run, scratchFolder, writeFiles } from './support/commands.ts';

const BLOCK = /(?:Save\sthis\sas\s`([^`]+)`:\n\n)?```(\w+)\n(.*?)```/gs;
/** A command, with its here-document if it has one, and then its output. */
const COMMAND = /^\$ (.*<<EOF\n[\s\S]*?\nEOF(?:\ndone)?|.*)\n((?:(?!\$ ).*\n)*)/gm;
/** These show what a minion does in its own time. A reader takes longer to type than that. */
const AWAITED = /--list unaccepted|test\.ping/;

/** `...` stands for any lines, or for the rest of a line. */
function patternOf(output: string): RegExp {
  const escaped = output.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&');
  return new RegExp(`^${escaped.replace(/^(\\\.){3}\n/gm, '(?:.*\n)*?').replace(/(\\\.){3}$/gm, '.*')}$`);
}

const pathsIn = (folder: string) => (existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : []);

/** Their other folders come and go as they stop, and could not be listed safely. */
const daemonsBelow = (home: string) =>
  pathsIn(join(home, 'fleet'))
    .flatMap((root) => pathsIn(join(root, 'var/run')))
    .filter((path) => /salt-\w+\.pid$/.test(path));

test('the tutorial works as it is written', async () => {
  const home = scratchFolder();
  onTestFinished(async () => {
    for (const pidfile of daemonsBelow(home)) await run(['kill', '-9', readFileSync(pidfile, 'utf8').trim()]);
    rmSync(home, { recursive: true, force: true, maxRetries: 5 });
  });
  writeFiles(home, { shell: '' });
  const type = async (command: string) => {
    const remember = '{ export -p; echo "cd $PWD"; } > ~/shell';
    const script = ['set -e', '. ~/shell', command, remember].join('\n');
    const { code, stdout, stderr } = await run(['bash', '-c', script], { cwd: home, env: { HOME: home } });
    expect(code, `${command}\n${stdout}${stderr}`).toBe(0);
    return stdout;
  };
  const page = readFileSync(join(REPOSITORY, 'docs/tutorial.md'), 'utf8').replaceAll('14506', `${await freePort()}`);

  let typed = 0;
  let mostDaemons = 0;
  for (const [, file, language, text] of page.matchAll(BLOCK)) {
    if (file) writeFiles(join(home, 'fleet'), { [file]: text });
    if (language !== 'console') continue;
    for (const [, command, output] of text.matchAll(COMMAND)) {
      if (AWAITED.test(command))
        await expect.poll(() => type(command), { message: command }).toMatch(patternOf(output));
      else expect(await type(command), command).toMatch(patternOf(output));
      typed += 1;
      mostDaemons = Math.max(mostDaemons, daemonsBelow(home).length);
    }
  }
  expect(typed).toBe(page.match(/^\$ /gm).length);
  expect(mostDaemons).toBeGreaterThan(1);
  await expect.poll(() => daemonsBelow(home)).toEqual([]);
});
