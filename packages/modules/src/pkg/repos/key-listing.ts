import { tmpdir } from 'node:os';
import { type Context, runChecked } from '@brine/sdk';
import { Dict, dict, type Value } from '@brine/value';
import { withStagingFolder } from '../../shared/fs/staging.ts';
import { keysIn } from './keyrings.ts';

const readField = (text = ''): Value => (/^\d{1,15}$/.test(text) ? Number(text) : text || null);

/** The columns are those of GnuPG's doc/DETAILS. As in Salt, the last subkey and the last user id stand for all. */
function parseListing(listing: string): Dict {
  const keys = new Dict();
  let primary = new Dict();
  let latest = new Dict();
  for (const line of listing.split('\n')) {
    const columns = line.split(':');
    const [kind, , , , keyid = ''] = columns;
    const at = (column: number): Value => readField(columns[column - 1]);
    if (kind === 'pub' || kind === 'sub') {
      const dates = { date_creation: at(6), date_expiration: at(7) };
      latest = dict({ algorithm: at(4), bits: at(3), capability: at(12), ...dates, keyid, validity: at(2) });
      if (kind === 'pub') {
        primary = latest;
        keys.set(keyid, primary);
      } else primary.set('subkey', latest);
    } else if (kind === 'fpr') latest.set('fingerprint', at(10));
    else if (kind === 'uid') primary.set('uid', at(10)).set('uid_hash', at(8));
  }
  return keys;
}

/** What GnuPG says of each key in these keyrings, by id. */
export async function describeKeys(context: Context, keyrings: readonly string[]): Promise<Dict> {
  const usable: string[] = [];
  for (const path of keyrings) if ((await keysIn(context, path)).length > 0) usable.push(path);
  if (usable.length === 0) return new Dict();
  return withStagingFolder(context, tmpdir(), async (home) =>
    parseListing(
      await runChecked(context, ['gpg', '--batch', '--homedir', home, '--with-colons', '--show-keys', '--', ...usable]),
    ),
  );
}
