import type { Host } from '../roster/host.ts';
import { type AgentArchive, payloadOf } from '../runtime/agent-archive.ts';
import { fitsAgent, NEEDED_NODE, type NodeStore, platformOfHost } from '../runtime/node-store.ts';
import { type Connection, HostError } from './connection.ts';
import { STEPS } from './script.ts';

export interface Supplies {
  agent: AgentArchive;
  nodes: NodeStore;
  /** A public key to let in from now on. */
  deployedKey: string | undefined;
  alwaysPreFlight: boolean;
}

const WITHOUT_NODE = '--raw works without one.';

/** Gives the hash of the Node that the host is to use, or nothing for its own. */
async function provideNode(connection: Connection, nodes: NodeStore, facts: string[]): Promise<string | undefined> {
  const [system = '', machine = '', libc = '', version] = facts;
  if (system !== 'Linux') throw new HostError(`The host runs ${system}, and the agent needs Linux. --raw works there.`);
  if (version && fitsAgent(version)) return undefined;
  const platform = platformOfHost(machine, libc);
  const own = version ? `The host's Node is ${version}, and ${NEEDED_NODE} is needed` : 'The host has no Node';
  const advice = `Add one with 'salt-ssh --add-node FILE', or install Node there. ${WITHOUT_NODE}`;
  const node = await nodes.find(platform);
  if (!node) throw new HostError(`${own}. This machine keeps none for ${platform}. ${advice}`);
  const [isThere] = await connection.step(STEPS.hasNode(node.hash));
  if (isThere !== 'yes') await connection.step(STEPS.node(node), node.path);
  const [verdict, ...why] = await connection.step(STEPS.tryNode(node.hash));
  if (verdict === 'runs') return node.hash;
  const noexec = why.includes('denied') ? ' If programs may not run from that folder, set thin_dir.' : '';
  throw new HostError(`${own}. The one for ${platform} does not run there: ${why.join(' ')}.${noexec} ${advice}`);
}

/** Gives a host what it lacks, while its shell waits for steps. */
export async function prepare(connection: Connection, { preFlight }: Host, supplies: Supplies): Promise<void> {
  if (supplies.deployedKey) await connection.step(STEPS.addKey(supplies.deployedKey));
  let [seen, ...facts] = await connection.step(STEPS.probe);
  if (preFlight && (seen === 'new' || supplies.alwaysPreFlight)) {
    await connection.step(STEPS.preFlight(await payloadOf(preFlight.script), preFlight.args), preFlight.script);
    // It may have installed Node.
    facts = (await connection.step(STEPS.probe)).slice(1);
  }
  const nodeHash = await provideNode(connection, supplies.nodes, facts);
  const [isThere] = await connection.step(STEPS.hasAgent);
  if (isThere !== 'yes') {
    const agent = await supplies.agent.payload();
    await connection.step(STEPS.agent(agent), agent.path);
  }
  await connection.step(STEPS.finish(nodeHash));
  connection.ssh.stdin.write('\n');
}
