import { which } from '@brine/runtime';

/** A module's `unavailable`, for one that needs one of these programs. */
export const unlessInstalled =
  (...programs: string[]) =>
  (): string | undefined =>
    programs.some((program) => which(program)) ? undefined : `${programs.join(' or ')} is not installed`;
