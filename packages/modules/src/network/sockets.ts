import { Machine } from '@brine/grains/machine';
import { defineFunction } from '@brine/sdk';
import { Dict, dict } from '@brine/value';
import type { IpAddress } from '@brine/value/ip';
import { addressFromWords, fromHex, readNetTable } from './proc.ts';

/** In the order of the kernel's numbers, from 1. */
const TCP_STATES =
  'ESTABLISHED SYN_SENT SYN_RECV FIN_WAIT1 FIN_WAIT2 TIME_WAIT CLOSE CLOSE_WAIT LAST_ACK LISTEN CLOSING'.split(' ');

interface Endpoint {
  address: IpAddress;
  port: number;
}

interface Socket {
  proto: string;
  local: Endpoint;
  remote: Endpoint;
  state: string | undefined;
  /** Bytes waiting to be sent, and to be read. */
  queues: number[];
  uid: string;
  inode: string;
}

function endpoint(text: string): Endpoint {
  const [address = '', port = ''] = text.split(':');
  return { address: addressFromWords(address), port: fromHex(port) };
}

async function readSockets(...protocols: string[]): Promise<Socket[]> {
  const read = async (proto: string): Promise<Socket[]> =>
    (await readNetTable(proto))
      .slice(1)
      .map(([, local = '', remote = '', state = '', queues = '', , , uid = '', , inode = '']) => ({
        proto,
        local: endpoint(local),
        remote: endpoint(remote),
        state: proto.startsWith('tcp') ? TCP_STATES[fromHex(state) - 1] : undefined,
        queues: queues.split(':').map(fromHex),
        uid,
        inode,
      }));
  return (await Promise.all(protocols.map(read))).flat();
}

export const establishedSockets = async (): Promise<Socket[]> =>
  (await readSockets('tcp', 'tcp6')).filter(({ state }) => state === 'ESTABLISHED');

/** `pid/name` by the inode of each socket, for the processes that this user may look into. */
function socketOwners(): Map<string, string> {
  const machine = new Machine();
  const owners = new Map<string, string>();
  for (const pid of machine.list('/proc').filter((name) => /^\d+$/.test(name))) {
    let name: string | undefined;
    for (const descriptor of machine.list(`/proc/${pid}/fd`)) {
      const inode = machine.link(`/proc/${pid}/fd/${descriptor}`)?.match(/^socket:\[(\d+)\]$/)?.[1];
      if (inode === undefined || owners.has(inode)) continue;
      name ??= machine.text(`/proc/${pid}/comm`) ?? '';
      owners.set(inode, `${pid}/${name}`);
    }
  }
  return owners;
}

function shown({ address, port }: Endpoint): string {
  return `${address.ipv4Mapped ?? address}:${port || '*'}`;
}

export const socketFunctions = {
  netstat: defineFunction({
    doc: 'Every TCP and UDP socket, with its owner, as netstat shows them.',
    params: {},
    async run() {
      const sockets = await readSockets('tcp', 'tcp6', 'udp', 'udp6');
      const owners = socketOwners();
      return sockets.map(({ proto, local, remote, state, queues: [sending, receiving], uid, inode }) => ({
        proto,
        'recv-q': String(receiving),
        'send-q': String(sending),
        'local-address': shown(local),
        'remote-address': shown(remote),
        state,
        user: uid,
        inode,
        program: owners.get(inode) ?? '-',
      }));
    },
  }),
  active_tcp: defineFunction({
    doc: 'The established TCP connections, numbered from 0.',
    params: {},
    async run() {
      const established = await establishedSockets();
      const describe = ({ local, remote }: Socket): Dict =>
        dict({
          local_addr: String(local.address.ipv4Mapped ?? local.address),
          local_port: local.port,
          remote_addr: String(remote.address.ipv4Mapped ?? remote.address),
          remote_port: remote.port,
        });
      return new Dict(established.map((socket, index) => [index, describe(socket)]));
    },
  }),
};
