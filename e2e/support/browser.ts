import { which } from '@brine/runtime';
import { type Browser, chromium } from 'playwright-core';

/** It reaches nothing but loopback. */
export const launchChromium = (): Promise<Browser> =>
  chromium.launch({
    executablePath: which('chromium'),
    args: ['--no-proxy-server', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  });
