import { param } from '@brine/sdk';
import { wholeNumber } from '../shared/account-tools.ts';

export const name = param.text('The name of the group.');
export const gid = wholeNumber('Its number. Default: the next free one.');
export const system = param.flag('Take the number of a new group from the range for system accounts.').default(false);
export const non_unique = param.flag('Allow a gid that another group has.').default(false);
