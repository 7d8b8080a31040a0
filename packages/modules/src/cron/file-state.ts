import { writeDurably } from '@brine/runtime';
import { blocked, type Context, defineState, param, pending, settled } from '@brine/sdk';
import { dict, mergeInto } from '@brine/value';
import { keepBackup } from '../shared/fs/backups.ts';
import { describeChange } from '../shared/fs/diff.ts';
import { decodeText, encodeText, joinLines, splitLines, textFileOf } from '../shared/fs/text.ts';
import { withLock } from '../shared/os/lock.ts';
import { readSource, templateOf } from '../shared/sources/content.ts';
import { hashParams, switchableText, templateParams } from '../shared/sources/params.ts';
import { findUser } from '../user/operations.ts';
import { missingProgram, readCrontab, writeCrontab } from './crontab.ts';
import { user as userParam } from './params.ts';

function backUp(context: Context, user: string, text: string): Promise<void> {
  const name = `${encodeURIComponent(user)}_${new Date().toISOString()}`;
  return keepBackup(context, 'crontab_backup', name, (copy) => writeDurably(copy, encodeText(text)));
}

export const cronFile = defineState({
  doc: "Makes a user's whole crontab the same as a file.",
  params: {
    name: param.text('The file: a salt://, file:// or http(s):// URL, or an absolute path.'),
    ...hashParams,
    user: userParam.default('root'),
    template: templateParams.template,
    context: templateParams.context,
    replace: param.permission('With False, a crontab that exists is left as it is.'),
    defaults: templateParams.defaults,
    backup: switchableText(
      "With `minion`, keep the old crontab in `crontab_backup`, in the minion's `cachedir` and `data_dir`.",
    ),
    variables: param.keywords('Further variables for the template.'),
  },
  async plan(args, context) {
    const { name, user } = args;
    const expected = `Crontab for user ${user} is set to be updated`;
    const obstacle =
      missingProgram() ?? ((await findUser(context, { name: user })) ? '' : `User '${user}' does not exist`);
    if (obstacle) return blocked(obstacle, expected);
    const present = await readCrontab(context, user);
    if (present && !args.replace) return settled(`User ${user} already has a crontab. No changes made`);

    const template = templateOf(args, mergeInto(dict({ source: name, user }), args.variables));
    const source = await readSource(
      context,
      name,
      { sourceHash: args.source_hash, sourceHashName: args.source_hash_name },
      template,
    );
    // cron would take a carriage return for part of the command, and refuses a last line that has no end.
    const wanted = joinLines(splitLines(textFileOf(decodeText(source)).text));
    if (wanted === present) return settled(`Crontab for user ${user} is in the correct state`);
    const changes = { diff: await describeChange(context, encodeText(present), encodeText(wanted)) };
    return pending(expected, changes, async () => {
      if (present && (args.backup === 'minion' || args.backup === 'both')) await backUp(context, user, present);
      await withLock(context, 'crontab', () => writeCrontab(context, user, wanted));
      return { comment: `Crontab for user ${user} was updated`, changes };
    });
  },
});
