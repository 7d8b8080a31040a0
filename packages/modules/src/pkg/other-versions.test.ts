import { expect, test } from 'vitest';
import { apkVersions, pacmanVersions } from './versions.ts';

test.each([
  ['pacman', pacmanVersions, '1.0a 1.0b 1.0beta 1.0p 1.0pre 1.0rc 1.0 1.0.a 1.0.1 1.1-1 1.1-2 1.10 1:0.1'],
  ['apk', apkVersions, '1.0_alpha 1.0_rc1 1.0_rc2 1.0-r0 1.0-r10 1.0_git1 1.0_p1 1.0a 1.0.1 1.10'],
])('%s orders versions as its manual says', (_, scheme, ascending) => {
  const versions = ascending.split(' ');
  expect(versions.toReversed().sort(scheme)).toEqual(versions);
});
