/** What the rest of the system must know of a function. Each is false unless it is declared. */
export interface Traits {
  /** Its result depends only on its arguments, the grains, the pillar and the tree, so a pillar that calls it is cached. */
  pure?: boolean;
  /** It neither acts nor looks at the machine, so `brine check` and proxy minions run it. A pure function is harmless. */
  harmless?: boolean;
  /** It is not harmless, but leaves the machine alone, so a proxy minion may run it. */
  onDevice?: boolean;
  /** What it returns is a secret, and is masked wherever it turns up afterwards. */
  returnsSecret?: boolean;
  /** What it returns may hold secrets under any name, so listeners and returners get none of its values. */
  returnsPrivate?: boolean;
  /** It renders states with a fresh pillar, and reports their failure through the job's return code. */
  compilesStates?: boolean;
  /** It runs them under the state lock, as its arguments `queue` and `concurrent` say. */
  locksStates?: boolean;
  /** It takes those states from the tree, so the master sends ahead what the last such job read. */
  readsTree?: boolean;
  /** Its first argument names a saved plan, whose files and pillar the job reads in the place of the live ones. */
  followsPlan?: boolean;
  /** It renders its arguments as templates, so a reactor gives it no template from an event. */
  rendersArguments?: boolean;
  /** It writes the grains that its arguments show, so an operator who runs it approves them. */
  editsGrains?: boolean;
  /** Its result has the output of commands, which is recorded as it comes when the job itself names the function. */
  returnsOutput?: boolean;
  /** A daemon that is told to stop waits for it, as for a state run. */
  changesPackages?: boolean;
  /** It restarts the machine, so in a batch a minion keeps its place until it is back. */
  reboots?: boolean;
  /** It acts on the daemon itself, so it runs there under `sudo_user` too, and is let in when the daemon is full. */
  controlsDaemon?: boolean;
}

/** Declares the same of each of `members`. */
export function withTraits<Member extends Traits>(
  traits: Traits,
  members: Record<string, Member>,
): Record<string, Member> {
  return Object.fromEntries(Object.entries(members).map(([name, member]) => [name, { ...traits, ...member }]));
}
