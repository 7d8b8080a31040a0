export type Target = { tgt: string; tgt_type: string };

/** Takes in these minions and no other. A list cannot hold an id with a comma, which would stand for two others. */
export function targetOf(ids: string[]): Target {
  if (!ids.some((id) => id.includes(','))) return { tgt: ids.join(), tgt_type: 'list' };
  return { tgt: `(?:${ids.map((id) => id.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('|')})$`, tgt_type: 'pcre' };
}
