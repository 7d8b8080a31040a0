import { param } from '@brine/sdk';
import { type Dict, dict, didYouMean, isDict, messageOf, type PlainRecord, str, type Value } from '@brine/value';
import { DeviceError } from '../driver.ts';
import { readSettings } from '../settings.ts';

const CISCO_LIKE = {
  setup: ['terminal length 0', 'terminal width 511'],
  vendor: 'Cisco',
};

/** A platform says only where it differs from the defaults in `FIELDS`. A pillar may give the same data. */
const PLATFORMS: Record<string, PlainRecord> = {
  frr: {
    os: 'frr',
    vendor: 'FRRouting',
    setup: ['terminal length 0'],
    error: String.raw`^\s*%|^Error type:|is not running$|^Configuration failed`,
    harmless: 'Refusing to remove a non-existent|Can.t find|Could not find',
    noise: '^(Building configuration|Current configuration|frr (version|defaults) |end$)',
    show_startup: '',
    show_interfaces: 'show interface',
    facts: { os_version: String.raw`^FRRouting (\S+)` },
  },
  ios: {
    ...CISCO_LIKE,
    os: 'ios',
    facts: {
      os_version: String.raw`^(?:Cisco IOS|IOS \(tm\)).*?Version ([^,\s]+)`,
      model: String.raw`^[Cc]isco (\S+) .*bytes of`,
      serial_number: String.raw`^Processor board ID ([^,\s]+)`,
    },
  },
  nxos: {
    ...CISCO_LIKE,
    os: 'nxos',
    chained: String.raw`^(?!(no )?(cli alias|action) ).*\s;\s`,
    save: 'copy running-config startup-config',
    show_interfaces: 'show interface',
    facts: {
      os_version: String.raw`^\s*(?:NXOS|system): +version (\S+)`,
      model: String.raw`^\s*cisco (.+?) [Cc]hassis`,
      serial_number: String.raw`^\s*Processor [Bb]oard ID (\S+)`,
    },
  },
  eos: {
    os: 'eos',
    vendor: 'Arista',
    setup: ['terminal length 0', 'terminal width 32767'],
    facts: {
      os_version: String.raw`^Software image version: +(\S+)`,
      model: String.raw`^(?:Arista)? (\S+)`,
      serial_number: String.raw`^Serial number: +(\S+)`,
    },
  },
};

/** What a prompt may show before the mode: the supervisor, the VRF in use, or that the device is in maintenance. */
const CONTEXTS = String.raw`(?:\((?:s\d|standby|vrf:[^()]*|maint-mode)\))*`;

const ERRORS = [
  '% ?(Ambiguous|Incomplete|Invalid|Unknown command|Unrecognized|Unavailable|Error|Bad |Cannot commit)',
  '% ?(Duplicate sequence number|Permission denied|Authorization (denied|failed))',
  'ERROR:|Error:|Syntax error|Command ([Rr]ejected|authorization failed)|Bad mask',
  String.raw`BGP is already running|Invalid policy name|(% ?)?\S+ overlaps with |\S+ / \S+ is an [Ii]nvalid network`,
];

const NOTICES = [
  String.raw`warning|note\b|notice|info`,
  String.raw`\w+ VLAN does not exist\. Creating|Applying VLAN changes|Portfast has been configured`,
  'The key modulus|Generating |Default route without gateway|Not all config may be removed',
  '.* removed due to |.* have been removed|.*Reference bandwidth is changed|.* take effect',
];

/** The ends of questions: the choices, perhaps with a default, or a default alone. */
const YES_OR_NO = String.raw`[[(]\[?y(es)?\]?/\[?no?\]?[\])]\W*(\[\w+\]\W*)?$|\? *\[(yes|no)\]\W*$`;
const QUESTIONS = [String.raw`\[confirm\] ?$`, YES_OR_NO, String.raw`\[[^\]]*\][?:] ?$`, '^password: ?$'];

/** Only what asks whether the command was meant. To save, to replace keys or to accept a licence is another decision. */
const GO_AHEAD = String.raw`\b(continue|proceed|are you sure)\b.*`;
const ANSWERS: [question: string, answer: string][] = [
  [String.raw`\[confirm\] ?$`, ''],
  [String.raw`^(Destination|Delete) filename \[.*\]\? ?$`, ''],
  [String.raw`${GO_AHEAD}\by\]?/\[?n\b`, 'y'],
  [`${GO_AHEAD}(${YES_OR_NO})`, 'yes'],
];

const FIELDS = {
  os: param.text('The `os` grain.').default('ssh_cli'),
  vendor: param.text('The `vendor` grain.').optional(),
  prompt: param
    .text('The prompt. Groups: name, mode, and `>` or `#`.')
    .default(String.raw`^([\w.@/:-]+)${CONTEXTS}(\([^()]*\))?([>#]) ?$`),
  more: param.text("The pager's prompt.").default(' ?--+ ?More ?--+ *$'),
  error: param.text('A line of output that says a command failed.').default(String.raw`^\s*(${ERRORS.join('|')})`),
  doubtful: param
    .text('A line that may say so. The running configuration then decides.')
    .default(String.raw`^\s*(%|Invalid |Cannot |Failed )`),
  notice: param
    .text('A line that looks like either, and only informs.')
    .default(String.raw`^\s*%(?! *(error|invalid|cannot)) *(${NOTICES.join('|')})`),
  question: param.text('An unfinished line that waits for an answer.').default(QUESTIONS.join('|')),
  answers: param.dict('Patterns of questions, each with its answer. They come before the usual ones.').default(dict()),
  banner_invitation: param.text("The line that asks for a banner's text.").default('^Enter TEXT message'),
  harmless: param
    .text('An error to a `no` line, which says there was nothing to remove.')
    .default('No matching route to delete'),
  noise: param
    .text('Lines of the running configuration that are none.')
    .default(
      '^(Building configuration|Current configuration|Using \\d+ out of|ntp clock-period|version |boot-(start|end)-marker|end$)',
    ),
  permanent: param
    .text('Sections that can only be emptied.')
    .default('^(interface (?!loopback|vlan|tunnel|port-channel)[^.]*$|line )'),
  chained: param.text('A line of configuration that the device would run as several commands.').default('(?!)'),
  setup: param.texts('Commands that begin a session.').default([]),
  enable: param.text('Raises the privilege, if the prompt ends in `>`.').default('enable'),
  configure: param.text('Enters configuration mode.').default('configure terminal'),
  end: param.text('Leaves it.').default('end'),
  save: param.text('Saves the running configuration.').default('write memory'),
  show_running: param.text('Prints the running configuration.').default('show running-config'),
  from_configuration: param.text('Put before a command to run it in configuration mode.').default('do'),
  show_startup: param.text('Prints the saved one.').default('show startup-config'),
  show_version: param.text('Prints what `facts` are found in.').default('show version'),
  show_interfaces: param.text('Prints the interfaces.').default('show interfaces'),
  facts: param.dict('For each fact, a pattern whose first group is its value.').default(dict()),
};

function pattern(name: string, source: string, flags = ''): RegExp {
  try {
    return new RegExp(source, flags);
  } catch (cause) {
    throw new DeviceError(`The platform's ${name} is not a regular expression: ${messageOf(cause)}`, { cause });
  }
}

/** YAML reads a bare `yes` or `no` as a boolean. */
function answerText(answer: Value): string {
  if (typeof answer === 'boolean') return answer ? 'yes' : 'no';
  return str(answer ?? '');
}

function builtIn(name: string): Dict {
  if (Object.hasOwn(PLATFORMS, name)) return dict(PLATFORMS[name]);
  const names = Object.keys(PLATFORMS);
  throw new DeviceError(`proxy:platform must be a mapping, or one of ${names.join(', ')}.${didYouMean(name, names)}`);
}

export type Platform = ReturnType<typeof readPlatform>;

/** `platform` is a name, or a mapping of fields that may build on the platform that its `like` names. */
export function readPlatform(settings: Dict) {
  const given = settings.get('platform') ?? '';
  const like = isDict(given) ? given.get('like') : given;
  const data = like === undefined ? dict() : builtIn(str(like));
  for (const [name, value] of isDict(given) ? given : []) data.set(name, value);
  const fields = readSettings(FIELDS, data);
  return {
    ...fields,
    prompt: pattern('prompt', fields.prompt),
    more: pattern('more', fields.more),
    error: pattern('error', fields.error, 'm'),
    doubtful: pattern('doubtful', fields.doubtful),
    notice: pattern('notice', fields.notice, 'i'),
    question: pattern('question', fields.question, 'i'),
    answers: [...fields.answers, ...ANSWERS].map(
      ([source, answer]) => [pattern('answers', str(source), 'i'), answerText(answer)] as const,
    ),
    banner_invitation: pattern('banner_invitation', fields.banner_invitation, 'i'),
    harmless: pattern('harmless', fields.harmless),
    chained: pattern('chained', fields.chained),
    noise: pattern('noise', fields.noise),
    permanent: pattern('permanent', fields.permanent, 'i'),
    facts: Array.from(fields.facts, ([name, source]) => [str(name), pattern('facts', str(source), 'm')] as const),
  };
}
