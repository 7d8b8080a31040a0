import { pause } from '@brine/runtime';
import { bindArguments, param } from '@brine/sdk';
import { type Dict, messageOf } from '@brine/value';
import { DeviceError, type DriverEnvironment, PartialChangeError, type Session } from '../driver.ts';
import { SshLink } from '../ssh.ts';
import { Framing } from './framing.ts';
import { childrenOf, type Element, findAll, localName, parse, parseFragment, printChildren, textAt } from './xml.ts';

export const CANDIDATE = '<target><candidate/></target>';
const NAMESPACE = 'urn:ietf:params:xml:ns:netconf:base:1.0';
const BASE = 'urn:ietf:params:netconf:base';
const HELLO = `<?xml version="1.0" encoding="UTF-8"?><hello xmlns="${NAMESPACE}"><capabilities><capability>${BASE}:1.0</capability><capability>${BASE}:1.1</capability></capabilities></hello>`;
/** netconfd never answers a request that it reads together with the hello. */
const AFTER_HELLO_MS = 250;

/** The device answered a request with an error. */
class RpcError extends DeviceError {}

function describeError(error: Element): string {
  const holder = textAt(error, 'error-info', 'session-id');
  const details = [
    textAt(error, 'error-path'),
    textAt(error, 'error-info', 'bad-element'),
    textAt(error, 'error-info', 'bad-value'),
    holder && `held by session ${holder}`,
  ].filter(Boolean);
  const message = textAt(error, 'error-message') || textAt(error, 'error-tag');
  return details.length > 0 ? `${message} (${details.join(', ')})` : `${message}`;
}

const errorsIn = (reply: Element): Element[] =>
  findAll(reply, 'rpc-error').filter((error) => textAt(error, 'error-severity') !== 'warning');

/** Some releases of Junos leave `<routing-engine>` open in the reply to a commit. */
function closeRoutingEngines(text: string): string {
  let isOpen = false;
  const boundaries = /<routing-engine(?:\s[^<>]*)?(?<!\/)>|<\/(?:routing-engine|commit-results|rpc-reply)>/g;
  return text.replace(boundaries, (tag) => {
    const missing = isOpen && tag !== '</routing-engine>' ? '</routing-engine>' : '';
    isOpen = !tag.startsWith('</');
    return missing + tag;
  });
}

function parseMessage(text: string, what: string): Element {
  try {
    return parse(text, `the ${what}`);
  } catch (cause) {
    const mended = closeRoutingEngines(text);
    if (mended !== text) return parseMessage(mended, what);
    // Junos may put the reason why it cannot go on in the middle of its hello, or behind a reply.
    const reason = /<error-message[^<>]*>([^<]*)</.exec(text)?.[1]?.trim();
    throw reason ? new DeviceError(`the device broke off its ${what}: ${reason}`, { cause }) : cause;
  }
}

/** NETCONF over SSH: RFC 6241 and RFC 6242. */
export class NetconfClient {
  readonly #link: SshLink;
  readonly #framing = new Framing();
  /** Without their parameters, and without the lists of modules that run to hundreds. */
  #capabilities: string[] = [];
  #lastId = 0;

  private constructor(link: SshLink) {
    this.#link = link;
  }

  static async open(settings: Dict, environment: DriverEnvironment, command?: string): Promise<NetconfClient> {
    const link = await SshLink.open(settings, environment, 830, { name: 'netconf', command });
    const client = new NetconfClient(link);
    link.write(client.#framing.frame(HELLO));
    const hello = await client.#receive('hello');
    const errors = errorsIn(hello);
    if (errors.length > 0) {
      link.close();
      throw new DeviceError(`The device refused the session: ${errors.map(describeError).join('; ')}`);
    }
    const offered = findAll(hello, 'capability').map(({ text }) => text.trim());
    client.#capabilities = offered.filter((uri) => uri.startsWith('urn:ietf:params:netconf:'));
    client.#framing.chunked = offered.includes(`${BASE}:1.1`);
    await pause(AFTER_HELLO_MS);
    return client;
  }

  /** `name` may end in a version, as in `confirmed-commit:1.1`. */
  can(name: string): boolean {
    return this.#capabilities.some((uri) => uri.startsWith(`urn:ietf:params:netconf:capability:${name}`));
  }

  /** Gives the reply, and throws if it holds an error. Warnings are no errors. */
  async rpc(request: string): Promise<Element> {
    const id = String(++this.#lastId);
    const operation = /^<([\w:-]+)/.exec(request)?.[1];
    this.#link.write(this.#framing.frame(`<rpc xmlns="${NAMESPACE}" message-id="${id}">${request}</rpc>`));
    const reply = await this.#receive(`reply to ${operation}`);
    const answered = reply.attributes['message-id'];
    if (answered !== undefined && answered !== id) {
      this.#link.close('the device answered another request');
      throw new DeviceError(`The reply to ${operation} has the message-id ${answered}, not ${id}`);
    }
    const errors = errorsIn(reply);
    if (errors.length === 0) return reply;
    throw new RpcError(`The device refused ${operation}: ${errors.map(describeError).join('; ')}`);
  }

  /** `undefined` if the device does not have, or does not show, what is asked for. */
  rpcIfAllowed(request: string): Promise<Element | undefined> {
    return this.rpc(request).catch((error) => (error instanceof RpcError ? undefined : Promise.reject(error)));
  }

  /** Locks the candidate, and gives the call that drops its changes and unlocks it. */
  async lock(): Promise<() => Promise<unknown>> {
    await this.rpc(`<lock>${CANDIDATE}</lock>`);
    return () => this.rpc('<discard-changes/>').then(() => this.rpc(`<unlock>${CANDIDATE}</unlock>`));
  }

  /** Commits, and reads back. `readBack` gives a diff of what did change, unless the device runs all that it should. */
  async commit(request: string, readBack: () => Promise<string | undefined>): Promise<void> {
    const unknown = (error: unknown): never => {
      throw new PartialChangeError(`${messageOf(error)}. Whether the commit took effect is not known.`, {});
    };
    await this.rpc(request).catch((error) => (error instanceof RpcError ? Promise.reject(error) : unknown(error)));
    const diff = await readBack().catch(unknown);
    if (diff === undefined) return;
    throw new PartialChangeError('The device answered ok to the commit, but does not run what was committed.', {
      diff,
    });
  }

  /** What every driver over NETCONF has in common. */
  basics(): Pick<Session, 'closed' | 'close' | 'ping' | 'functions'> {
    const rpc = async (args: Dict): Promise<string> => {
      const { xml } = bindArguments('rpc', { xml: param.text('The operation.') }, [], args).args;
      const request = parseFragment(xml);
      if (childrenOf(request).length !== 1) throw new DeviceError('xml must hold one operation');
      return printChildren(await this.rpc(printChildren(request)));
    };
    return {
      closed: this.#link.closed,
      close: () => this.#link.close(),
      // An empty filter selects nothing, and a refusal is an answer too.
      ping: () => this.rpcIfAllowed('<get-config><source><running/></source><filter type="subtree"/></get-config>'),
      functions: { rpc },
    };
  }

  #receive(what: string): Promise<Element> {
    const read = (arrived: Buffer): Element | undefined => {
      for (let text = this.#framing.next(arrived); text !== undefined; text = this.#framing.next(Buffer.alloc(0))) {
        const message = parseMessage(text, what);
        if (localName(message) !== 'notification') return message;
      }
      return undefined;
    };
    return this.#link.read(read, () => `no ${what}`);
  }
}
