import { type Param, param } from '@brine/sdk';
import { str } from '@brine/value';
import { unescapeField } from '../shared/proc/mounts.ts';

/** Trees written for Salt spell a space as `\040` or `\ `. */
const field = (doc: string): Param<string> =>
  param.custom('text', doc, (value) => unescapeField(str(value).replaceAll('\\ ', ' ')));

export const name = field('The mount point.');
export const device = field('The device, `UUID=...`, `LABEL=...` or remote share.');
export const fstype = param.text('The type of file system.');
export const mkmnt = param.flag('Create the mount point if it is missing.').default(false);
export const opts = param.commaList('The mount options.').default(['defaults']);
export const dump = param.text("The fstab entry's fifth field.").default('0');
export const pass_num = param.text("The fstab entry's sixth field.").default('0');
export const config = param.text('The fstab file.').default('/etc/fstab');
export const user = param.text('The account that runs the command.').optional().unlessEmpty();
export const match_on = param
  .texts('The fields that identify the fstab entry. `auto` is the mount point if it is listed, else the device.')
  .default(['auto']);
export const not_change = param.flag('Leave an entry that exists as it is.').default(false);
