/** Lets work go ahead while the bytes that it needs fit in a total. Small work passes large work that waits. */
export class ByteBudget {
  readonly #waiting = new Set<{ bytes: number; start(): void }>();
  #free: number;

  constructor(bytes: number) {
    this.#free = bytes;
  }

  async use<T>(bytes: number, work: () => Promise<T>): Promise<T> {
    if (bytes <= this.#free) this.#free -= bytes;
    else await new Promise<void>((start) => this.#waiting.add({ bytes, start }));
    return work().finally(() => this.#give(bytes));
  }

  #give(bytes: number): void {
    this.#free += bytes;
    for (const waiter of this.#waiting) {
      if (waiter.bytes > this.#free) continue;
      this.#free -= waiter.bytes;
      this.#waiting.delete(waiter);
      waiter.start();
    }
  }
}
