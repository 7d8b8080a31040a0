import { param } from '@brine/sdk';
import { LruCache, messageOf } from '@brine/value';
import { LineEdit } from '../cli/edit.ts';
import { readPlatform } from '../cli/platforms.ts';
import { Terminal } from '../cli/terminal.ts';
import { DeviceError, type Driver, type Interface, type Session } from '../driver.ts';
import { readSettings } from '../settings.ts';
import { SshLink } from '../ssh.ts';

const REMEMBERED_CHANGES = 500;

const SETTINGS = {
  secret: param.text('The password of privileged mode.').alias('enable_password').optional(),
  save_config: param.flag('Save the running configuration after each change.').default(true),
};

/** `show interfaces` has much the same layout on all platforms. */
function parseInterfaces(output: string): Record<string, Interface> {
  const blocks = output.split(/^(?=(?:Interface )?\S+ is (?:up|down|reset|administratively))/m);
  return Object.fromEntries(
    blocks.flatMap((block) => {
      const [, name, status = ''] = /^(?:Interface )?(\S+) is ((?:up|down|reset|administratively).*)/.exec(block) ?? [];
      if (!name) return [];
      const [, kilobits, megabits] = /\bBW (\d+) Kbit|\bspeed (\d+)/i.exec(block) ?? [];
      const found: Interface = {
        is_up: status.startsWith('up') && !/protocol is down/.test(status),
        is_enabled:
          !/administratively down/i.test(status) && !/admin state is down|flags: <(?![^>]*\bUP\b)/.test(block),
        description: /^\s+Description: (.*)/m.exec(block)?.[1]?.trim() ?? '',
        mac_address:
          /(?:address(?: is|:)|HWaddr:) ([\da-f]{2,4}(?:[.:][\da-f]{2,4}){2,5})\b(?![./]\d)/i.exec(block)?.[1] ?? '',
        mtu: Number(/\bmtu (\d+)/i.exec(block)?.[1] ?? -1),
        speed: kilobits ? Number(kilobits) / 1000 : Number(megabits ?? -1),
      };
      return [[name, found]];
    }),
  );
}

export const sshCli: Driver = {
  async connect(settings, environment): Promise<Session> {
    const platform = readPlatform(settings);
    const { secret, save_config } = readSettings(SETTINGS, settings);
    const link = await SshLink.open(settings, environment, 22);
    const terminal = new Terminal(link, platform);
    await terminal.begin(secret).catch((error) => {
      link.close();
      throw error;
    });
    const settled = new LruCache<string, true>(REMEMBERED_CHANGES);
    const interfaces = async (): Promise<Record<string, Interface>> =>
      parseInterfaces(await terminal.run(platform.show_interfaces));
    return {
      closed: link.closed,
      close: () => link.close(),
      ping: () => terminal.send(''),
      interfaces,
      async facts() {
        // An account that may not see these can still be of use, so a refusal only leaves facts out.
        const version = await terminal.send(platform.show_version);
        const names = Object.keys(parseInterfaces(await terminal.send(platform.show_interfaces)));
        return {
          os: platform.os,
          vendor: platform.vendor,
          hostname: terminal.name,
          ...Object.fromEntries(platform.facts.map(([name, pattern]) => [name, pattern.exec(version)?.[1]])),
          interface_list: names.length > 0 ? names : undefined,
        };
      },
      async cli(commands) {
        if (commands.some((command) => command.includes('\n')))
          throw new DeviceError('Give each command as an argument of its own');
        const outputs: string[] = [];
        try {
          for (const command of commands) outputs.push(await terminal.runForOperator(command));
          return outputs;
        } catch (cause) {
          const ran = commands.slice(0, outputs.length);
          throw ran.length === 0
            ? cause
            : new DeviceError(`${messageOf(cause)}\nThese ran before it:\n${ran.join('\n')}`, { cause });
        } finally {
          await terminal.leaveConfiguration().catch(() => link.close());
        }
      },
      async config(source) {
        const command = { running: platform.show_running, startup: platform.show_startup, candidate: '' }[source];
        return command && terminal.run(command);
      },
      edit: async () => new LineEdit(terminal, platform, await terminal.run(platform.show_running), settled),
      async save() {
        if (!save_config || !platform.save) return undefined;
        return terminal.run(platform.save).then(
          () => undefined,
          (error) => `It was not saved: ${messageOf(error)}`,
        );
      },
    };
  },
};
