import { expect, it } from 'vitest';
import { defineFact, defineMemo } from './facts.ts';

const newJob = () => ({ facts: new Map(), memos: new Map() });

it('a fact is read once for a job, even if it is nothing, and again when it is forgotten', () => {
  let reads = 0;
  const fact = defineFact(() => void reads++);
  const job = newJob();
  fact.get(job);
  fact.get(job);
  expect(reads).toBe(1);
  fact.get(newJob());
  fact.forget(job);
  fact.get(job);
  expect(reads).toBe(3);
});

it('a memo outlasts the facts', () => {
  const load = () => ({});
  const fact = defineFact(load);
  const memo = defineMemo(load);
  const job = newJob();
  const before = { fact: fact.get(job), memo: memo.get(job) };
  job.facts.clear();
  expect(fact.get(job)).not.toBe(before.fact);
  expect(memo.get(job)).toBe(before.memo);
});
