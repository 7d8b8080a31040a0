import { tmpdir } from 'node:os';
import { hashBytes } from '@brine/runtime';
import { ArgumentError, blocked, type Context, defineState, failed, param, pending, settled } from '@brine/sdk';
import { splitWords } from '@brine/sdk/words';
import { aboutToChange } from '../../shared/fs/changing.ts';
import { absolutePath, isFolder, statOf } from '../../shared/fs/paths.ts';
import { withStagingFolder } from '../../shared/fs/staging.ts';
import { guardPaths, isPlanning } from '../../shared/planning.ts';
import { readSource, templateOf } from '../../shared/sources/content.ts';
import { hashParams, saltenvParam, skipVerifyParam, sourceParam, templateParams } from '../../shared/sources/params.ts';
import { planFirstSource } from '../../shared/sources/plans.ts';
import { aboutToPatch, patchedFiles, runPatch, showPatch } from '../patch.ts';
import type { Ran } from '../programs.ts';

/** `patch` writes no rejects in a dry run, so its output goes to a folder that is then dropped. */
function saveRejects(
  context: Context,
  path: string,
  content: Buffer,
  options: string[],
  rejects: string,
): Promise<Ran> {
  return withStagingFolder(context, tmpdir(), (folder) =>
    runPatch(context, path, content, [...options, `--reject-file=${rejects}`, `--output=${folder}/output`]),
  );
}

const refusal = ({ stdout, stderr }: Ran): string =>
  `Patch would not apply cleanly, no changes made.\n${stdout}\n${stderr}`.trimEnd();

export const patch = defineState({
  doc: 'Applies a patch to a file or a directory, if it applies cleanly and has not been applied.',
  params: {
    name: param.text('The file or directory.'),
    source: sourceParam,
    ...hashParams,
    skip_verify: skipVerifyParam,
    ...templateParams,
    options: param.text('More options for `patch`.').default(''),
    reject_file: param.text('Where to save the hunks that do not apply.').optional(),
    strip: param.int('For a directory, how many leading parts to drop from the paths in the patch.').optional(),
    saltenv: saltenvParam,
    hash: param.ignored('Salt no longer uses it.'),
    dry_run_first: param.ignored('A dry run always comes first.'),
  },
  async plan(args, context) {
    const path = await absolutePath(context, args.name);
    const rejects = args.reject_file && (await absolutePath(context, args.reject_file));
    const given = splitWords(args.options);
    const reserved = given.filter((option) => /^(-[Nro]|--forward|--reject-file|--output)/.test(option));
    if (reserved.length > 0)
      throw new ArgumentError(`The following CLI options are not allowed: ${reserved.join(', ')}`);
    return planFirstSource(args.source, async ({ url, sourceHash = args.source_hash }) => {
      const { source_hash_name: sourceHashName, skip_verify: skipVerify, saltenv } = args;
      const content = await readSource(
        context,
        url,
        { sourceHash, sourceHashName, skipVerify, saltenv },
        templateOf(args),
      );
      if (!statOf(path)) return blocked(`${path} does not exist`);
      const options = [...(args.strip !== undefined && isFolder(path) ? [`--strip=${args.strip}`] : []), ...given];
      const trial = await runPatch(context, path, content, [...options, '--dry-run']);
      if (trial.retcode === 0) {
        const files = await patchedFiles(context, path, content, options);
        guardPaths(context, [...files, ['its patch', hashBytes(content)]]);
        const predicted = isPlanning(context) ? { diff: await showPatch(context, content) } : trial;
        return pending('The patch would be applied', predicted, async () => {
          aboutToPatch(path, files, options);
          const changes = await runPatch(context, path, content, options);
          const result = changes.retcode === 0;
          return { result, comment: result ? 'Patch successfully applied' : 'Failed to apply patch', changes };
        });
      }
      const undone = await runPatch(context, path, content, [...options, '--dry-run', '--reverse', '--force']);
      if (undone.retcode === 0) return settled('Patch was already applied');
      const comment = refusal(trial);
      if (!rejects) return failed(comment);
      return pending(comment, {}, async () => {
        aboutToChange(rejects, 'content');
        return { result: false, comment: refusal(await saveRejects(context, path, content, options, rejects)) };
      });
    });
  },
});
