import type { ApiConfig } from '@brine/config';
import type { Logger } from '@brine/runtime';
import type { Access } from './access.ts';

/** What the routes of salt-api share. */
export interface Api {
  config: ApiConfig;
  log: Logger;
  access: Access;
}
