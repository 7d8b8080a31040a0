import { ArgumentError, type Param, param } from '@brine/sdk';
import { splitWords } from '@brine/sdk/words';

/** Git has no way to end its options before a revision, and no branch, tag or remote may begin with a dash. */
export const gitName = (doc: string): Param<string> =>
  param.custom('text', doc, (value) => {
    const name = param.text(doc).shape.read(value);
    if (name === '' || name.startsWith('-')) throw new ArgumentError('must not be empty or begin with a dash');
    return name;
  });

export const words = (doc: string): Param<string[]> =>
  param
    .custom('text or list', doc, (value) =>
      typeof value === 'string' ? splitWords(value) : param.texts(doc).shape.read(value),
    )
    .default([]);

export const flag = (doc: string, fallback = false): Param<boolean> => param.flag(doc).default(fallback);

export const account = {
  user: param.text('The account that runs git.').optional().unlessEmpty(),
  password: param.ignored('Only for Windows.'),
};
export const identity = param
  .texts('Private SSH keys without a passphrase: paths, or `salt://` addresses.')
  .optional()
  .unlessEmpty();
export const https = {
  https_user: param.text('The user name for an HTTPS remote.').optional().unlessEmpty(),
  https_pass: param.text('The password for an HTTPS remote.').optional().unlessEmpty(),
};
export const output_encoding = param.ignored(
  'The output of git is read as UTF-8, to which git converts commit messages.',
);
export const url = param.text('The address of the remote repository.');
export const target = param.text('The full path of the local repository.');
export const remote = gitName('The name of the remote.').default('origin');
export const initParams = {
  template: param.text('A folder of templates for the new repository.').optional().unlessEmpty(),
  separate_git_dir: param.text('Where the repository goes, instead of `.git`.').optional().unlessEmpty(),
  shared: param.text("Git's `--shared` setting: a boolean, `group`, `all` or a mode.").optional(),
};
