import { either, flag, listOf, mapping, oneOf, option, optional, path, text, unlisted } from '../kinds.ts';
import { loginOptions } from './git.ts';

/** What a master does for stock minions, beyond listening for them. */
export const SALT_MINION_OPTIONS = {
  transport: option(
    oneOf(['zeromq', 'tcp', 'ws']),
    'zeromq',
    'Stock minions are served over both `zeromq` and `tcp`, whichever is set, and not over `ws`.',
  ),
  master_sign_pubkey: option(
    flag,
    false,
    "Whether the master's key is sent with a signature, to minions of either kind.",
  ),
  master_sign_key_name: option(text, 'master_sign', 'The key pair in `pki_dir` that signs it.'),
  signing_key_pass: unlisted(optional(text, "That key's passphrase.")),
  master_use_pubkey_signature: option(flag, false, 'Whether a signature that was made beforehand is sent instead.'),
  master_pubkey_signature: option(text, 'master_pubkey_signature', "That signature's file in `pki_dir`."),
  allow_minion_key_revoke: option(flag, true, 'Whether a minion may delete its own key, with `saltutil.revoke_auth`.'),
  winrepo_dir_ng: unlisted(option(path, '/srv/salt/win/repo-ng', "Where Windows minions' package definitions go.")),
  winrepo_remotes_ng: unlisted(
    option(listOf(either(text, mapping)), ['https://github.com/saltstack/salt-winrepo-ng.git'], 'Their repositories.'),
  ),
  winrepo_dir: unlisted(option(path, '/srv/salt/win/repo', 'Where the definitions of the older kind go.')),
  winrepo_remotes: unlisted(
    option(listOf(either(text, mapping)), ['https://github.com/saltstack/salt-winrepo.git'], 'Their repositories.'),
  ),
  winrepo_cachefile: unlisted(option(text, 'winrepo.p', 'The file in `winrepo_dir` that `winrepo.genrepo` writes.')),
  winrepo_branch: unlisted(option(text, 'master', 'The branch or tag of a remote that names none.')),
  ...loginOptions('winrepo'),
};
