import { expect, test } from 'vitest';
import { maskDiff, wholeLine } from './diff.ts';
import { Secrets } from './secrets.ts';
import { MASK } from './spans.ts';

const HEAD = '--- \n+++ \n@@ -1,2 +1,2 @@\n';

test.each([
  [
    'a setting beside a secret',
    '-workers = 4\n-pin = old one\n+workers = 8\n+pin = hunter2',
    '-workers = 4\n-pin = *\n+workers = 8\n+pin = *',
  ],
  ['a line that goes, beside a secret', '-debug = on\n-pin = old\n+pin = hunter2', '-debug = on\n-pin = *\n+pin = *'],
  ['a secret that stays', ' pin = hunter2\n-workers = 4\n+workers = 8', ' pin = *\n-workers = 4\n+workers = 8'],
  [
    'a secret within a line',
    "-login('bob', 'old');\n+login('bob', 'hunter2');",
    "-login('bob', '*');\n+login('bob', '*');",
  ],
  ['a line that moves', '-pin = old\n a\n+pin = hunter2', '-pin = *\n a\n+pin = *'],
  ['a setting that is renamed', '-code = old\n-a = 1\n+pin = hunter2\n+a = 2', '-code = *\n-a = 1\n+pin = *\n+a = 2'],
  ['a bare secret', '-the old one\n+hunter2', '-*\n+*'],
  ['a credential that goes', '-password = old\n-requirepass older\n a', '-password = *\n-requirepass *\n a'],
  [
    'an old value that stands twice',
    '-pin = old-pin-1\n+pin = hunter2\n # was old-pin-1',
    '-pin = *\n+pin = *\n # was *',
  ],
  ["Python's lines without an end", '-pin = old+pin = hunter2', '-pin = *+pin = *'],
])('%s', (_, diff, shown) => {
  expect(maskDiff(HEAD + diff, new Secrets(['hunter2']))).toBe(HEAD + shown.replaceAll('*', MASK));
});

test.each([
  '-host all all 127.0.0.1/32 scram-sha-256\n+host all all 0.0.0.0/0 password',
  '-PasswordAuthentication no\n+PasswordAuthentication yes',
  '+bob ALL=(ALL) NOPASSWD: ALL',
  '-passwd: files\n+passwd: files ldap',
  '+password requisite pam_pwquality.so retry=3',
  '+    proxy_pass http://backend;\n+    server_tokens off;',
])('%j holds no secret', (diff) => {
  expect(maskDiff(HEAD + diff, new Secrets(['hunter2']))).toBe(HEAD + diff);
});

test('a content that is secret as a whole shows which lines changed', () => {
  expect(maskDiff(`${HEAD} a\n-b\n+c\n`, new Secrets(), wholeLine)).toBe(`${HEAD} ${MASK}\n-${MASK}\n+${MASK}\n`);
});
