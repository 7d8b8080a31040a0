import { dict } from '@brine/value';
import { expect, test } from 'vitest';
import { optionsOf } from './view.ts';

test('an option has its value, or else its declared default', () => {
  const options = optionsOf(dict({ cmd_safe: false, hash_type: null, verify_ssl: false }));
  expect([options.cmd_safe, options.hash_type, options.clean_dynamic_modules]).toEqual([false, 'sha256', true]);
  expect([options.verify_ssl, options.lock_saltenv, options.saltenv]).toEqual([false, false, null]);
});

test('the view follows the options that it was made of, and no others', () => {
  const opts = dict({ test: false });
  const [view, other] = [optionsOf(opts), optionsOf(opts.copy())];
  opts.set('test', true);
  expect([view.test, other.test]).toEqual([true, false]);
});
