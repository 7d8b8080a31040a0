import { expect, test } from 'vitest';
import { Fleet } from '../support/fleet.ts';

const MODULE = `
def verify(filename, signature, signed_by_any=None, **kwargs):
    with open(filename) as signed, open(signature) as given:
        return {"res": given.read() == signed_by_any[0] + ":" + signed.read(), "message": "It does not match"}
`;

test('sig_backend hands the check of a signature to a module', async () => {
  const fleet = await Fleet.create({
    files: { 'states/_modules/toy.py': MODULE, 'states/a': 'text', 'states/a.sig': 'ann:text' },
  });
  const signedBy = (who) =>
    `${fleet.path('out', who)}: {file.managed: [source: 'salt://a', signature: 'salt://a.sig', sig_backend: toy, signed_by_any: ${who}]}\n`;
  fleet.write({ 'states/signed.sls': signedBy('ann') + signedBy('bob') });
  fleet.configureMinion('solo', { file_client: 'local', file_roots: { base: [fleet.path('states')] } });
  const { stdout } = await fleet.call('solo', 'state.apply', 'signed');
  expect(fleet.read('out/ann'), stdout).toBe('text');
  expect(fleet.read('out/bob')).toBeUndefined();
  expect(stdout).toContain('It does not match');
});
