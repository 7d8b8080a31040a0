// The dialogues are model-written. docs/proxies.md says what each rests on. No hardware was tried.
import { LOGIN, manage, serveSsh } from './bench.ts';

const CISCO = {
  'configure terminal': 'Enter configuration commands, one per line.  End with CNTL/Z.',
  'terminal length 0': '',
  'terminal width 511': '',
  interfaceMode: '(config-if)',
  invitation: (end: string) => `Enter TEXT message. End with the character '${end}'.`,
};

export const VENDORS = {
  ios: {
    ...CISCO,
    login: '>',
    prompt: '',
    textPrompt: '',
    footing: '\nend',
    'write memory': 'Building configuration...\n[OK]',
    indent: ' ',
    invalid: "        ^\n% Invalid input detected at '^' marker.\n",
    pager: [' --More-- ', `${'\b'.repeat(10)}${' '.repeat(10)}${'\b'.repeat(10)}`],
    save: 'write memory',
    heading: 'Building configuration...\n\nCurrent configuration : 1520 bytes\n!\nversion 15.2\n',
    'show version': `Cisco IOS Software, C2960X Software (C2960X-UNIVERSALK9-M), Version 15.2(7)E4, RELEASE SOFTWARE (fc2)
cisco WS-C2960X-48TS-L (APM86XXX) processor (revision B0) with 524288K bytes of memory.
Processor board ID FOC0000A0AA`,
    'show interfaces': `Ethernet1 is administratively down, line protocol is down
  Hardware is Gigabit Ethernet, address is 0000.5e00.5301 (bia 0000.5e00.5301)
  Description: uplink
  MTU 1500 bytes, BW 1000000 Kbit/sec, DLY 10 usec,`,
    facts: { os: 'ios', os_version: '15.2(7)E4', model: 'WS-C2960X-48TS-L', serial_number: 'FOC0000A0AA' },
  },
  nxos_ssh: {
    ...CISCO,
    login: '#',
    prompt: ' ',
    textPrompt: '> ',
    footing: '',
    'copy running-config startup-config': 'Copy complete, now saving to disk (please wait)...\nCopy complete.',
    indent: '  ',
    invalid: "        ^\n% Invalid command at '^' marker.",
    pager: ['\x1b[7m--More--\x1b[m', '\r\x1b[K'],
    save: 'copy running-config startup-config',
    heading:
      '\n!Command: show running-config\n!Running configuration last done at: Mon Jan  1 00:00:00 2024\n!Time: Mon Jan  1 00:00:00 2024\n\nversion 9.3(8) Bios:version 05.45\n',
    'show version': `Cisco Nexus Operating System (NX-OS) Software
Software
  BIOS: version 05.45
  NXOS: version 9.3(8)
Hardware
  cisco Nexus9000 C93180YC-FX Chassis
  Processor Board ID FDO00000AAA`,
    'show interface': `Ethernet1 is down (Administratively down)
admin state is down, Dedicated Interface
  Hardware: 1000/10000 Ethernet, address: 0000.5e00.5301 (bia 0000.5e00.5301)
  Description: uplink
  MTU 1500 bytes, BW 1000000 Kbit, DLY 10 usec`,
    facts: { os: 'nxos_ssh', os_version: '9.3(8)', model: 'Nexus9000 C93180YC-FX', serial_number: 'FDO00000AAA' },
  },
  eos: {
    login: '>',
    prompt: '',
    textPrompt: '',
    footing: '\nend',
    interfaceMode: '(config-if-Et1)',
    invitation: () => "Enter TEXT message. Type 'EOF' on its own line to end.",
    'configure terminal': '',
    'terminal length 0': 'Pagination disabled.',
    'terminal width 32767': 'Width set to 32767 columns.',
    'write memory': 'Copy completed successfully.',
    indent: '   ',
    invalid: "% Invalid input (at token 0: 'wrong')",
    pager: [' --More-- ', '\r          \r'],
    save: 'write memory',
    heading: '! Command: show running-config\n! device: edge1 (DCS-7050TX-64, EOS-4.26.2F)\n!\n',
    'show version': 'Arista DCS-7050TX-64\nSerial number: JPE00000000\n\nSoftware image version: 4.26.2F',
    'show interfaces': `Ethernet1 is administratively down, line protocol is down (disabled)
  Hardware is Ethernet, address is 0000.5e00.5301 (bia 0000.5e00.5301)
  Description: uplink
  Ethernet MTU 1500 bytes , BW 1000000 kbit`,
    facts: { os: 'eos', os_version: '4.26.2F', model: 'DCS-7050TX-64', serial_number: 'JPE00000000' },
  },
};

/**
 * It pages whatever it is told, and takes any line but `wrong`, `hang` and `forgotten`. `differences` replace parts of
 * the dialogue: a command's answer, what follows a banner (`afterBanner`), or what prompts show before the mode (`context`).
 * A line in `remarks` is taken and commented on. One in `questions` runs only if the last of them is not declined.
 */
export async function startSwitch(driver: keyof typeof VENDORS, pillar = {}, differences = {}) {
  const vendor = { context: '', afterBanner: '', remarks: {}, questions: {}, ...VENDORS[driver], ...differences };
  const config = new Map<string, Set<string>>([['interface Ethernet1', new Set(['shutdown'])]]);
  const typed: string[] = [];
  const print = () => [...config].map(([top, inner]) => [top, ...inner].join(`\n${vendor.indent}`)).join('\n!\n');
  const port = await serveSsh((channel) => {
    let sign = vendor.login;
    let mode = '';
    let line = '';
    let asksSecret = false;
    let pages = [] as string[];
    let section: Set<string> | undefined;
    let asking: { command: string; left: string[] } | undefined;
    let banner: { lines: string[]; end: string } | undefined;
    const write = (text: string) => channel.write(text.replaceAll('\n', '\r\n'));
    const page = () => {
      write(
        pages
          .splice(0, 3)
          .map((one) => `${one}\n`)
          .join(''),
      );
      write(pages.length > 0 ? vendor.pager[0] : `edge1${vendor.context}${mode}${sign}${vendor.prompt}`);
    };
    function configure(command: string) {
      if (command.startsWith('wrong')) return vendor.invalid;
      if (command === 'end' || command === 'exit') {
        mode = command === 'exit' && section ? '(config)' : '';
        section = undefined;
      } else if (command.startsWith('no ')) (section ?? config).delete(command.slice(3));
      else if (command === 'forgotten') return '';
      else if (section && !command.startsWith('interface')) section.add(command);
      else config.set(command, config.get(command) ?? new Set());
      if (command.startsWith('interface')) {
        mode = vendor.interfaceMode;
        section = config.get(command);
      }
      return '';
    }
    function answer(command: string) {
      if (command === 'do show running-config') return print();
      if (mode && command in vendor.remarks) return configure(command) + vendor.remarks[command];
      if (mode) return vendor[command] ?? configure(command);
      if (command === 'configure terminal') mode = '(config)';
      if (command === 'show running-config') return `${vendor.heading}${print()}${vendor.footing}`;
      return vendor[command] ?? (command && vendor.invalid);
    }
    /** Whether the line begins a banner or is part of one. */
    function takeAsBanner(text: string) {
      const [heading, end = 'EOF'] = /^banner \S+(?: (\S))?$/.exec(text) ?? [];
      if (banner) banner.lines.push(text);
      else if (heading && !(text in vendor)) {
        banner = { lines: [text], end };
        write(`${vendor.invitation(end)}\n`);
      } else return false;
      if (banner.lines.length === 1 || !text.includes(banner.end)) write(vendor.textPrompt);
      else {
        if (vendor.afterBanner) pages = [vendor.afterBanner];
        else config.set(banner.lines.join('\n'), new Set());
        banner = undefined;
        page();
      }
      return true;
    }
    /** Whether the line draws a question or answers one. */
    function takeAsDialogue(text: string) {
      if (!asking && !(text in vendor.questions)) return false;
      write(`${text}\n`);
      typed.push(text);
      asking ??= { command: text, left: [...vendor.questions[text]] };
      if (asking.left.length > 0) write(asking.left.shift());
      else {
        pages = ['n', 'no', '^C'].includes(text) ? [] : answer(asking.command).split('\n');
        asking = undefined;
        page();
      }
      return true;
    }
    function enter(command: string) {
      if (takeAsDialogue(command)) return;
      write(asksSecret ? '\n' : `${command}\n`);
      if (takeAsBanner(command)) return;
      if (asksSecret) {
        sign = command === 'enable-secret' ? '#' : '>';
        asksSecret = false;
      } else if (command === 'enable' && sign === '>') asksSecret = write('Password: ') || true;
      else {
        typed.push(command);
        if (command === 'hang') return;
        pages = answer(command).split('\n');
      }
      if (!asksSecret) page();
    }
    channel.on('data', (data) => {
      for (const key of String(data)) {
        if (pages.length > 0) {
          write(vendor.pager[1]);
          page();
        } else if (key === '\n') {
          enter(line);
          line = '';
        } else if (key === '\x03') enter('^C');
        else line += key;
      }
    });
    write('\nAuthorised use only\n');
    page();
  });
  const optional_args = { port, secret: 'enable-secret', transport: 'ssh' };
  return { device: manage({ proxytype: 'napalm', driver, ...LOGIN, optional_args, ...pillar }), typed, print, port };
}
