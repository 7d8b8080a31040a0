const LARGE_FLEET = 1000;

let isTight = false;

/**
 * V8 lets a heap grow to four times what is alive, which for a large fleet is most of the master's memory. A small
 * master is left alone, since V8 takes no saved bytecode once a flag has changed, and workers then start more slowly.
 */
export function fitHeapTo(minions: number): void {
  if (isTight || minions < LARGE_FLEET) return;
  isTight = true;
  process.getBuiltinModule('node:v8').setFlagsFromString('--heap-growing-percent=25');
}
