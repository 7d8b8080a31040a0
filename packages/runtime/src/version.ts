export const BRINE_VERSION = '0.2.0';

/** The Salt release whose behaviour Brine follows. Trees branch on the grains that report it. */
export const SALT_VERSION = '3007.1';
