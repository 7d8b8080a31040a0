/** The millisecond that a jid stands for. */
export const timeOfJid = (jid: string): number =>
  Date.parse(jid.replace(/(.{4})(..)(..)(..)(..)(..)(...).*/, '$1-$2-$3T$4:$5:$6.$7Z'));

/**
 * The time that deadlines are stored in. It begins as the wall clock's and then counts the time that passes, so a step
 * of a wall clock moves no deadline. The masters' beats carry it to other masters and to later runs.
 */
export class StoreClock {
  #origin = Date.now() - performance.now();

  now(): number {
    return Math.round(this.#origin + performance.now());
  }

  set(time: number): void {
    this.#origin = time - performance.now();
  }

  /** How far this machine's wall clock is ahead. */
  get wallLead(): number {
    return Date.now() - this.now();
  }
}
