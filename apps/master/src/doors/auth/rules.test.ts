import { dict } from '@brine/value';
import { expect, test } from 'vitest';
import { rulesOf } from './rules.ts';

const external_auth = dict({
  pam: { '*': ['anyone'], 'j.doe': ['named'], 'ci-*': 'globbed', 'ops%': ['grouped'], '^filename': 'setting' },
});

test.each([
  ['j.doe', [], false, ['named']],
  ['j.doe', ['ops'], true, ['named', 'grouped', 'anyone']],
  ['jxdoe', ['ops'], false, ['grouped', 'anyone']],
  ['ci-1', [], false, ['globbed']],
  ['ops%', [], false, ['anyone']],
  ['^filename', [], false, ['anyone']],
])('%s in %j, with permissive_acl %s', (user, groups, permissive_acl, rules) => {
  expect(rulesOf({ eauth: 'pam', user, groups }, { external_auth, permissive_acl })).toEqual(rules);
  expect(rulesOf({ eauth: 'file', user, groups }, { external_auth, permissive_acl })).toEqual([]);
});
