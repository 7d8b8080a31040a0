import { param } from '@brine/sdk';
import { setting, wholeNumber } from '../shared/account-tools.ts';

export const name = param.text('The name of the user.');
export const force = param.flag('Remove the account even while the user is logged in.').default(false);
export const removeFiles = param.flag('Remove the home folder and the mail spool too.').default(false);

export const account = {
  uid: wholeNumber('The number of the user. Default: the next free one.'),
  gid: setting('The primary group, by name or number.'),
  usergroup: param.flag("Whether a new user gets a group of its own name. Default: the system's setting.").optional(),
  home: setting('The home folder.'),
  shell: setting('The login shell.'),
  createhome: param.permission('Create the home folder if it is missing.'),
  unique: param.flag('With False, allow a uid that another user has.').default(true),
  system: param.flag('Take the number of a new user from the range for system accounts.').default(false),
  nologinit: param.flag('Leave a new user out of the lastlog and faillog databases.').default(false),
  loginclass: param.ignored('For the BSDs only.'),
};

export const gecos = {
  fullname: param.text('The full name.').optional(),
  roomnumber: param.text('The room number.').optional(),
  workphone: param.text('The telephone number at work.').optional(),
  homephone: param.text('The telephone number at home.').optional(),
  other: param.text('The last part of the comment field.').optional(),
};
