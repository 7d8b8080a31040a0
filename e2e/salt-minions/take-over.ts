import { freePort } from '../support/commands.ts';
import { Fleet } from '../support/fleet.ts';
import { rsaKeys, StockClient } from './client.ts';

export const PKI = 'master/etc/salt/pki/master';
export const [MASTER, ONE, TWO, OTHER] = Array.from({ length: 4 }, rsaKeys);
export const REFUSED = 'bad load';

/** A master in the folders of a Salt master that had accepted `one` and `two`. */
export async function takeOver(master = {}, files = {}) {
  const publish_port = await freePort();
  const options = { salt_minions: true, auto_accept: false, publish_port, ...master };
  const fleet = await Fleet.create({
    master: options,
    files: {
      [`${PKI}/master.pem`]: MASTER.pem,
      [`${PKI}/minions/one`]: ONE.pub,
      [`${PKI}/minions/two`]: TWO.pub.replaceAll('\n', '\r\n'),
      'pillar/top.sls': "base: {'*': [own], 'role:db': [match: grain, db]}",
      'pillar/own.sls': 'password: hunter2-{{ grains.id }}',
      'pillar/db.sls': 'db_password: only-for-databases',
      ...files,
    },
  });
  await fleet.startMaster();
  const client = (id: string, keys, version = 2) => new StockClient(fleet.port, id, { keys, version });
  return { fleet, options, publish_port, client, one: client('one', ONE), two: client('two', TWO) };
}
