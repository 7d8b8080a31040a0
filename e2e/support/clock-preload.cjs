// Loaded into a test's daemon and each of its workers by clock.ts. Moves `Date`, and leaves the monotonic clock alone.
const { openSync, readSync } = require('node:fs');

const file = openSync(process.env.TEST_CLOCK_FILE, 'r');
const offset = Buffer.alloc(8);
const realNow = Date.now;

function now() {
  readSync(file, offset, 0, offset.length, 0);
  return realNow() + offset.readDoubleLE();
}

Date.now = now;
globalThis.Date = new Proxy(Date, {
  construct: (RealDate, args, newTarget) => Reflect.construct(RealDate, args.length > 0 ? args : [now()], newTarget),
  apply: (RealDate) => new RealDate(now()).toString(),
});
