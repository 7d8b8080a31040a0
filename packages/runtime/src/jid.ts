let last = 0n;

/**
 * Salt's job id: the UTC time to the microsecond, in 20 digits. Each call gives a later one. From then on none stands
 * for a time before `notBefore`, whatever the clock shows.
 */
export function nextJid(notBefore = 0): string {
  const now = BigInt(Math.max(Date.now(), notBefore)) * 1000n;
  last = now > last ? now : last + 1n;
  const second = new Date(Number(last / 1000n)).toISOString().replace(/\D/g, '').slice(0, 14);
  return second + String(last % 1_000_000n).padStart(6, '0');
}
