import { delimiter } from 'node:path';

/** Pythons that can each import one release of Salt, and Mako. */
export const SALT_PYTHONS = process.env.BRINE_SALT_PYTHONS?.split(delimiter).filter(Boolean) ?? [];
export const NO_SALT = 'BRINE_SALT_PYTHONS is not set to Pythons that can import Salt';

/** The modules that extensions/salt-library-real.test.ts runs through Salt's library. */
export const TRIED = {
  states: ['pdbedit', 'augeas', 'xml', 'sqlite3', 'hg'],
  modules: ['pdbedit', 'augeas', 'xml', 'sqlite3', 'hg'],
};
