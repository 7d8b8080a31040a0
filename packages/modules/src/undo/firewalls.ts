// A firewall is read as the text of each of its tables, and only the tables that differ are loaded again.
import { which } from '@brine/runtime';
import { type Context, ExecutionError, type Firewall, runChecked, type Setting } from '@brine/sdk';
import { BrineError, Dict, str } from '@brine/value';

/** In the order of undoing: nft also shows the tables of an iptables that is built on it, and cannot load them all. */
export const FIREWALLS: Firewall[] = ['iptables', 'ip6tables', 'nft'];

export const installedFirewalls = (): Setting[] =>
  FIREWALLS.filter((name) => which(name)).map((name) => ({ kind: 'firewall', name }));

const asMinion = (context: Context): Context => context.derive({ runas: undefined });

/** A table without rules or chains of its own that accepts all is as good as none. */
const UNUSED_CHAIN = /^:\S+ ACCEPT /;

export async function readFirewall(context: Context, name: Firewall): Promise<Dict> {
  if (name === 'nft') {
    const ruleset = await runChecked(asMinion(context), ['nft', '--stateless', 'list', 'ruleset']);
    return new Dict(Array.from(ruleset.matchAll(/^table (.+?) \{.*?^\}/gms), ([text, table = '']) => [table, text]));
  }
  const saved = await runChecked(asMinion(context), [`${name}-save`]);
  const tables = new Dict();
  for (const [, table = '', body = ''] of saved.matchAll(/^\*(\S+)\n(.*?)^COMMIT$/gms)) {
    const lines = body.split('\n').filter((line) => line && !line.startsWith('#'));
    if (lines.every((line) => UNUSED_CHAIN.test(line))) continue;
    tables.set(table, lines.map((line) => line.replace(/^(:.*) \[\d+:\d+\]$/, '$1 [0:0]')).join('\n'));
  }
  return tables;
}

function loadTable(context: Context, name: Firewall, table: string, now: string, wanted: string): Promise<string> {
  if (name === 'nft') {
    const stdin = `add table ${table}\ndelete table ${table}\n${wanted}\n`;
    return runChecked(asMinion(context), ['nft', '-f', '-'], { stdin });
  }
  // Loading a table leaves the policy of a chain that it does not name.
  const builtIn = now.match(/^:\S+(?= [A-Z])/gm) ?? [];
  const lines = wanted || builtIn.map((chain) => `${chain} ACCEPT [0:0]`).join('\n');
  return runChecked(asMinion(context), [`${name}-restore`, '--wait'], { stdin: `*${table}\n${lines}\nCOMMIT\n` });
}

/** One table that cannot be loaded does not keep the others from it. */
export async function restoreTables(context: Context, name: Firewall, tables: string[], before: Dict): Promise<void> {
  const now = await readFirewall(context, name);
  const failures: string[] = [];
  for (const table of tables) {
    const present = str(now.get(table) ?? '');
    const wanted = str(before.get(table) ?? '');
    if (present === wanted) continue;
    await loadTable(context, name, table, present, wanted).catch((error) => {
      if (!(error instanceof BrineError)) throw error;
      failures.push(error.message);
    });
  }
  if (failures.length > 0) throw new ExecutionError(failures.join('\n'));
}
