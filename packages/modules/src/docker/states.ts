// The states of images, networks and volumes.
import {
  type Args,
  type Context,
  change,
  defineState,
  ExecutionError,
  failed,
  type Plan,
  param,
  pending,
  type StateModule,
  type Step,
  settled,
  steps,
} from '@brine/sdk';
import { toJs } from '@brine/value';
import { failWith } from '../shared/action-plan.ts';
import { predicting } from '../shared/commands/prerequisites.ts';
import { isEmpty } from '../shared/fs/permissions.ts';
import { optionalText } from '../shared/optional.ts';
import { type Container, findContainer, inspectContainer, isCalled } from './containers.ts';
import { clientTimeout, get, type JsonObject, path, post, remove, unlessNotFound } from './engine.ts';
import { type Build, build, findImage, inspectImage, load, pull, removeImages, withTag } from './images.ts';
import { optionsParam, translationParams } from './input.ts';
import {
  chosenSettings,
  connect,
  disconnect,
  inspectNetwork,
  type Network,
  networkBody,
  networkDifferences,
  networkParams,
} from './networks.ts';
import { createVolume, inspectVolume, removeVolume, volumeParams } from './volumes.ts';

const imageParams = {
  name: param.text('The image.'),
  tag: optionalText('Its tag. It is needed with `build` and `load`.'),
  build: optionalText('A directory on the minion to build it from.'),
  load: optionalText('An archive of `docker save` to load it from.'),
  force: param.flag('Pull, build or load it even if it is there.').default(false),
  insecure_registry: param.ignored("That is a setting of Docker's daemon."),
  client_timeout: clientTimeout,
  dockerfile: optionalText('The Dockerfile, within `build`.'),
  sls: param.unsupported('An image cannot be built from states.'),
  base: param.ignored('It belongs to `sls`.'),
  saltenv: optionalText('The environment that `salt://` means.'),
  pillarenv: param.ignored('It belongs to `sls`.'),
  pillar: param.ignored('It belongs to `sls`.'),
  buildargs: optionsParam('Arguments of the build.'),
  kwargs: param.dict('`buildargs`, `cache` and `rm` of `docker.build`.').optional(),
};

async function planImage(args: Args<typeof imageParams>, context: Context): Promise<Plan> {
  if (args.build && args.load) return failed("Only one of 'build' and 'load' is permitted.");
  if ((args.build || args.load) && !args.tag) return failed("The 'tag' argument is required with 'build' or 'load'.");
  const image = args.tag ? `${args.name}:${args.tag}` : args.name;
  const old = await findImage(context, image);
  if (old && !args.force) return settled(`Image ${image} already present`);
  const verb = args.build ? 'built' : args.load ? 'loaded' : 'pulled';
  const obtain = (): Promise<JsonObject> => {
    if (args.load)
      return load(context.derive({ saltenv: args.saltenv ?? context.saltenv }), args.load, args.name, args.tag);
    if (!args.build) return pull(context, image, args.client_timeout);
    const further = toJs(args.kwargs ?? null) as Partial<Build> | null;
    return build(context, {
      buildargs: args.buildargs,
      ...further,
      folder: args.build,
      image,
      dockerfile: args.dockerfile,
    });
  };
  return pending(`Image ${image} will be ${verb}`, {}, async () => {
    const changes = await obtain().catch(failWith(`Image ${image} could not be ${verb}`));
    const isSame = (await inspectImage(context, image)).Id === old?.Id;
    const comment = `Image '${image}' was ${verb}`;
    return isSame ? { comment: `${comment}, but there were no changes` } : { comment, changes };
  });
}

export const imageStates: StateModule = {
  doc: 'Keeps Docker images present or absent.',
  functions: predicting((name) => `Image ${name} would be changed`, {
    present: defineState({
      doc: 'Makes sure that an image is there, by pulling, building or loading it. A watch does that anew.',
      params: imageParams,
      plan: planImage,
      onWatch: (args, context) => planImage({ ...args, force: true }, context),
    }),
    absent: defineState({
      doc: 'Makes sure that images are not there.',
      params: {
        name: imageParams.name,
        images: param.texts('Several images, instead of `name`.').optional(),
        force: param.flag('Remove one that a stopped container uses.').default(false),
      },
      async plan({ name, images = [name], force }, context) {
        const due: string[] = [];
        for (const image of images) {
          const found = await findImage(context, image);
          if (found) due.push(found.RepoTags?.includes(withTag(image)) ? withTag(image) : image);
        }
        if (due.length === 0) return settled(`Image ${images.join(', ')} is not present`);
        return pending(`Image ${due.join(', ')} will be removed`, {}, async () => {
          const changes = await removeImages(context, due, force);
          if (!changes.Errors) return { comment: `Image ${due.join(', ')} was removed`, changes };
          return {
            result: false,
            comment: changes.Errors.join('; '),
            changes: changes.Errors.length < due.length ? changes : {},
          };
        });
      },
    }),
  }),
};

async function findNetwork(context: Context, name: string): Promise<Network | undefined> {
  const found = await unlessNotFound(inspectNetwork(context, name));
  return found && isCalled(name, found) ? found : undefined;
}

/** The stopped ones too, which a network does not list, and which could not start once it is gone. */
async function membersOf(context: Context, { Name }: Network): Promise<Container[]> {
  const filters = JSON.stringify({ network: [Name] });
  const listed = await get<{ Id: string }[]>(context, '/containers/json', { all: true, filters });
  return Promise.all(listed.map(({ Id }) => inspectContainer(context, Id)));
}

const namesOf = (containers: Container[]): string[] => containers.map(({ Name }) => Name.slice(1));

async function removeNetwork(context: Context, network: Network, members: Container[]): Promise<void> {
  for (const { Id } of members) await disconnect(context, Id, network.Name);
  await remove(context, path`/networks/${network.Id}`);
}

/** With its former aliases, and with its former address unless the new subnet lacks that. */
async function reconnect(context: Context, { Id, NetworkSettings }: Container, network: string): Promise<void> {
  const endpoint = chosenSettings(NetworkSettings.Networks?.[network] ?? {}, Id);
  await connect(context, Id, network, endpoint).catch(() =>
    connect(context, Id, network, { ...endpoint, IPAMConfig: null }),
  );
}

/** If Docker refuses the new settings, the old network is put back, so that its containers are not left cut off. */
async function replaceNetwork(context: Context, old: Network, body: JsonObject, members: Container[]): Promise<void> {
  await removeNetwork(context, old, members);
  try {
    await post(context, '/networks/create', { body });
  } catch (cause) {
    if (!(cause instanceof ExecutionError)) throw cause;
    await post(context, '/networks/create', { body: { ...old, ConfigFrom: undefined } });
    for (const member of members) await reconnect(context, member, old.Name);
    throw new ExecutionError(`Network '${old.Name}' keeps its old settings: ${cause.message}`, { cause });
  }
}

const networkName = param.text('The network.');

export const networkStates: StateModule = {
  doc: 'Keeps Docker networks present or absent.',
  functions: predicting((name) => `Network '${name}' would be changed`, {
    present: defineState({
      doc: 'Makes sure that a network has these settings. It is replaced if they differ.',
      params: {
        name: networkName,
        ...translationParams,
        containers: param.commaList('Containers to connect to it.').optional(),
        reconnect: param.flag('Without `containers`, connect its former ones after replacing it.').default(true),
        ...networkParams,
      },
      async plan(args, context) {
        const { name } = args;
        const body = networkBody(name, args);
        const old = await findNetwork(context, name);
        const changed = old ? networkDifferences(old, body) : {};
        const replaced = old && !isEmpty(changed) ? await membersOf(context, old) : [];
        const joining = !args.containers && args.reconnect ? [...replaced] : [];
        const warnings: string[] = [];
        for (const wanted of args.containers ?? []) {
          const found = await findContainer(context, wanted);
          if (!found) warnings.push(`The container ${wanted} does not exist.`);
          else if (!isEmpty(changed) || !old || !found.NetworkSettings.Networks?.[name]) joining.push(found);
        }
        const among = (all: Container[]) => (one: Container) => all.some(({ Id }) => Id === one.Id);
        const parts: Step[] = [];
        if (!old) {
          const act = (): Promise<unknown> => post(context, '/networks/create', { body });
          parts.push({
            expected: 'Network will be created',
            done: `Network '${name}' created`,
            changes: { created: true },
            act,
          });
        } else if (isEmpty(changed)) {
          parts.push(`Network '${name}' already exists, and is configured as specified`);
        } else {
          const left = namesOf(replaced.filter((one) => !among(joining)(one)));
          parts.push({
            expected: 'Network would be recreated with new config',
            done: `Network '${name}' was replaced with updated config`,
            changes: { [name]: changed, recreated: true, disconnected: left.length > 0 ? left : undefined },
            act: () => replaceNetwork(context, old, body, replaced),
          });
        }
        for (const [verb, containers] of [
          ['reconnected', joining.filter(among(replaced))],
          ['connected', joining.filter((one) => !among(replaced)(one))],
        ] as const) {
          if (containers.length === 0) continue;
          const names = namesOf(containers);
          parts.push({
            expected: `To be ${verb}: ${names.join(', ')}`,
            done: `Now ${verb}: ${names.join(', ')}`,
            changes: { [verb]: names },
            async act() {
              for (const container of containers) await reconnect(context, container, name);
            },
          });
        }
        return { ...steps(parts, '. '), warnings };
      },
    }),
    absent: defineState({
      doc: 'Makes sure that a network does not exist. Its containers are disconnected first.',
      params: { name: networkName },
      async plan({ name }, context) {
        const found = await findNetwork(context, name);
        if (!found) return settled(`Network '${name}' already absent`);
        const members = await membersOf(context, found);
        const changes = { disconnected: members.length > 0 ? namesOf(members) : undefined, removed: true };
        return change(`Network '${name}' will be removed`, `Removed network '${name}'`, changes, () =>
          removeNetwork(context, found, members),
        );
      },
    }),
  }),
};

export const volumeStates: StateModule = {
  doc: 'Keeps Docker volumes present or absent.',
  functions: predicting((name) => `The volume '${name}' would be changed`, {
    present: defineState({
      doc: 'Makes sure that a volume exists. Of one that does, only the driver is compared.',
      params: {
        ...volumeParams,
        force: param.flag('Replace one with another driver, and lose its data.').default(false),
      },
      async plan(args, context) {
        const { name, driver } = args;
        const old = await unlessNotFound(inspectVolume(context, name));
        if (old && (!driver || driver === old.Driver)) return settled(`Volume '${name}' already exists.`);
        if (old && !args.force)
          return failed(`Volume '${name}' has the driver '${old.Driver}', not '${driver}', and force is False`);
        const verb = old ? 'replaced' : 'created';
        return pending(`The volume '${name}' will be ${verb}`, {}, async () => {
          const removed = old && (await removeVolume(context, name));
          return {
            comment: `The volume '${name}' was ${verb}`,
            changes: { removed, created: await createVolume(context, args) },
          };
        });
      },
    }),
    absent: defineState({
      doc: 'Makes sure that a volume does not exist.',
      params: { name: volumeParams.name, driver: param.ignored('A name is enough.') },
      async plan({ name }, context) {
        if (!(await unlessNotFound(inspectVolume(context, name)))) return settled(`Volume '${name}' already absent`);
        return change(`Volume '${name}' will be removed`, `Volume '${name}' was removed`, { removed: true }, () =>
          removeVolume(context, name),
        );
      },
    }),
  }),
};
