import { delimiter } from 'node:path';

/** Pythons that can each import one release of Salt, and Mako. */
export const SALT_PYTHONS = process.env.BRINE_SALT_PYTHONS?.split(delimiter).filter(Boolean) ?? [];
export const NO_SALT = 'BRINE_SALT_PYTHONS is not set to Pythons that can import Salt';
