import { type Args, param } from '@brine/sdk';
import { day, local, setting, wholeNumber } from '../shared/account-tools.ts';
import { account, gecos, name } from './params.ts';

const { uid, gid, usergroup, home, createhome, shell, unique, system, loginclass, nologinit } = account;
const windowsOnly = param.ignored('For Windows only.');

export const presentParams = {
  name,
  uid,
  gid,
  usergroup,
  groups: param.commaList('The supplementary groups, which must exist. Left out, they stay as they are.').optional(),
  optional_groups: param.commaList('Further groups, to be joined where they exist.').default([]).unlessEmpty(),
  remove_groups: param.permission('Leave the groups that are not listed.'),
  home,
  createhome,
  persist_home: param.flag('When `home` changes, move the old folder there.').default(false),
  password: setting('The hash of the password, or with `hash_password` the password itself.'),
  hash_password: param.flag('`password` is plain text, to be hashed with SHA-512 crypt.').default(false),
  enforce_password: param.permission('With False, set `password` only for a user who has none yet.'),
  empty_password: param.flag('Leave the user with an empty password.').default(false),
  shell,
  unique,
  system,
  ...gecos,
  loginclass,
  date: day('The day on which the password was last changed.').optional().unlessEmpty(),
  mindays: wholeNumber('How many days must pass before the password may be changed again.'),
  maxdays: wholeNumber('For how many days a password is valid.'),
  inactdays: wholeNumber('How many days after its password expires the account is locked.'),
  warndays: wholeNumber('How many days before its password expires the user is warned.'),
  expire: day('The day on which the account expires, or -1 for never.').optional().unlessEmpty(),
  win_homedrive: windowsOnly,
  win_profile: windowsOnly,
  win_logonscript: windowsOnly,
  win_description: windowsOnly,
  nologinit,
  allow_uid_change: param
    .flag("Allow an existing user's uid to change. Files outside the home keep the old one.")
    .default(false),
  allow_gid_change: param.flag("Allow an existing user's primary group to change.").default(false),
  password_lock: param.flag('Whether the password is locked. Left out, it stays as it is.').optional(),
  local,
};

export type Wanted = Args<typeof presentParams>;
