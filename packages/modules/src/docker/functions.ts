import {
  type Args,
  type Context,
  defineFunction,
  ExecutionError,
  type ExecutionFunction,
  type ExecutionModule,
  param,
  runChecked,
} from '@brine/sdk';
import { splitWords } from '@brine/sdk/words';
import { Dict, type Plain, str, toValue, type Value } from '@brine/value';
import * as containers from './containers.ts';
import { clientTimeout, get, type JsonObject, path, post, remove, unlessNotFound } from './engine.ts';
import * as images from './images.ts';
import { optionsParam, pairs, translationParams, words } from './input.ts';
import {
  connect,
  disconnect,
  endpointsParam,
  inspectNetwork,
  type Network,
  networkBody,
  networkParams,
  readEndpoint,
} from './networks.ts';
import { settingParams, settingsOf } from './settings.ts';
import { createVolume, inspectVolume, removeVolume, volumeParams } from './volumes.ts';

const { inspectContainer, changeState } = containers;
const name = param.text('Its name or id.');
const off = (doc: string) => param.flag(doc).default(false);
const repository = param.text('The name of the image.');
const tag = param.text('Its tag.').default('latest');
const all = off('Include those that are stopped, or have no tag.');
const verbose = off('Add all details, as `Info`.');
const filters = param
  .custom('mapping', "Docker's filters.", (value) =>
    JSON.stringify(Object.fromEntries(pairs(value).map(([key, one]) => [key, words(one)]))),
  )
  .optional();
const network_id = param.text('The network.').alias('net_id');
const container = param.text('The container.');

const byName = (doc: string, run: (context: Context, name: string) => Promise<Plain>): ExecutionFunction =>
  defineFunction({ doc, params: { name }, run: (args, context) => run(context, args.name) });

type Listed = JsonObject & { Id: string; Names?: string[]; RepoTags?: string[] | null };

const tagsOf = ({ RepoTags }: Listed): string[] => (RepoTags ?? []).filter((one) => one !== '<none>:<none>');

async function byId(listed: Listed[], inspect: false | ((id: string) => Promise<Plain>)): Promise<Dict> {
  const result = new Dict();
  for (const { Id, Created, ...rest } of listed) {
    result.set(Id, toValue({ ...rest, Time_Created_Epoch: Created, Info: inspect ? await inspect(Id) : undefined }));
  }
  return result;
}

async function connectedTo(context: Context, network: string): Promise<string[]> {
  const members = (await inspectNetwork(context, network)).Containers ?? {};
  return Object.values(members).map((member: { Name: string }) => member.Name);
}

const creationParams = {
  ...translationParams,
  client_timeout: clientTimeout,
};

async function creationOf(
  context: Context,
  args: Args<typeof settingParams> & { image: string; name: string | undefined; client_timeout: number },
): Promise<containers.Creation> {
  const settings = settingsOf(args);
  if (!(await images.findImage(context, args.image))) await images.pull(context, args.image, args.client_timeout);
  return { image: args.image, name: args.name, settings, timeout: args.client_timeout };
}

function runner(gives: string, pick: (result: containers.Output & { retcode: number }) => Plain): ExecutionFunction {
  return defineFunction({
    doc: `Runs a command in a container, and returns ${gives}.`,
    params: {
      name,
      cmd: param.text('The command.'),
      exec_driver: param.ignored('The Engine API runs it.'),
      stdin: param.unsupported('A command in a container gets no input.'),
      python_shell: param.flag("Run it with the container's `sh`.").default(true),
      output_loglevel: param.ignored('The output is not logged.'),
      use_vt: param.ignored('There is no terminal.'),
      ignore_retcode: off('Do not fail the job if the command fails.'),
      keep_env: param.unsupported("The minion's environment is not passed on."),
    },
    async run(args, context) {
      const argv = args.python_shell ? ['sh', '-c', args.cmd] : splitWords(args.cmd);
      const result = await containers.execute(context, args.name, argv);
      if (!args.ignore_retcode) context.job.retcode = result.retcode;
      return pick(result);
    },
  });
}

export const dockerFunctions: ExecutionModule = {
  doc: 'Manages the containers, images, networks and volumes of Docker, through its Engine API.',
  functions: {
    version: defineFunction({
      doc: "Returns Docker's versions.",
      params: {},
      async run(_, context) {
        const found = await get(context, '/version');
        const numbers = (key: string): number[] => /^[\d.]+/.exec(String(found[key]))?.[0].split('.').map(Number) ?? [];
        return { ...found, VersionInfo: numbers('Version'), ApiVersionInfo: numbers('ApiVersion') };
      },
    }),
    info: defineFunction({ doc: 'Describes the daemon.', params: {}, run: (_, context) => get(context, '/info') }),
    inspect: byName(
      'Describes the container, image or network of that name.',
      async (context, one) =>
        (await unlessNotFound(inspectContainer(context, one))) ??
        (await images.findImage(context, one)) ??
        inspectNetwork(context, one),
    ),
    prune: defineFunction({
      doc: 'Removes what is unused. Without a choice, that is everything but volumes.',
      params: {
        containers: off('Stopped containers.'),
        networks: off('Networks.'),
        images: off('Images.'),
        build: off('The build cache.'),
        volumes: off('Volumes.'),
        system: param.flag('All of these but volumes.').optional(),
        filters: param.keywords("Docker's filters, such as `until` and `label`."),
      },
      async run(args, context) {
        const kinds = ['containers', 'networks', 'images', 'build', 'volumes'] as const;
        const system = args.system ?? !kinds.some((kind) => args[kind]);
        const query = { filters: filters.shape.read(args.filters) };
        const result: JsonObject = {};
        for (const kind of kinds) {
          if (args[kind] || (system && kind !== 'volumes'))
            result[kind] = await post(context, `/${kind}/prune`, { query, timeout: 0 });
        }
        return result;
      },
    }),

    ps: defineFunction({
      doc: 'Returns the running containers, by id.',
      params: { filters, all, verbose },
      run: async (args, context) =>
        byId(
          await get(context, '/containers/json', { all: args.all, filters: args.filters }),
          args.verbose && ((id) => inspectContainer(context, id)),
        ),
    }),
    list_containers: defineFunction({
      doc: 'Returns the names of the running containers.',
      params: { all },
      run: async (args, context) =>
        (await get<Listed[]>(context, '/containers/json', args))
          .flatMap(({ Names = [] }) => Names.map((one) => one.slice(1)))
          .sort(),
    }),
    inspect_container: byName('Describes a container.', inspectContainer),
    exists: byName('Tells whether a container exists.', async (context, one) =>
      Boolean(await containers.findContainer(context, one)),
    ),
    state: byName('Returns `running`, `paused` or `stopped`.', async (context, one) =>
      containers.stateOf(await inspectContainer(context, one)),
    ),
    pid: byName(
      "Returns a container's process id.",
      async (context, one) => (await inspectContainer(context, one)).State.Pid,
    ),
    top: byName("Returns a container's processes.", async (context, one) => {
      const { Titles, Processes } = await get<{ Titles: string[]; Processes: string[][] }>(
        context,
        path`/containers/${one}/top`,
      );
      return Processes.map((row) => new Dict(Titles.map((title, index): [Value, Value] => [title, row[index] ?? ''])));
    }),
    port: defineFunction({
      doc: "Returns a container's published ports.",
      params: { name, private_port: param.text('Only this one, as `80` or `53/udp`.').optional() },
      async run(args, context) {
        const ports = Object.entries((await inspectContainer(context, args.name)).NetworkSettings.Ports ?? {});
        return Object.fromEntries(
          ports.filter(([port]) => !args.private_port || [port, port.split('/')[0]].includes(args.private_port)),
        );
      },
    }),
    logs: defineFunction({
      doc: "Returns a container's output.",
      params: {
        name,
        stdout: param.flag('Include standard output.').default(true),
        stderr: param.flag('Include standard error.').default(true),
        timestamps: off('Begin each line with its time.'),
        tail: param.text('Only so many lines from the end.').optional(),
        since: param.int('Only from this Unix time on.').optional(),
      },
      run: async ({ name: one, ...options }, context) =>
        containers.readLogs(context, await inspectContainer(context, one), options),
    }),
    diff: byName('Returns the paths that a container has changed, added and deleted.', async (context, one) => {
      const changes =
        (await get<{ Kind: number; Path: string }[] | null>(context, path`/containers/${one}/changes`)) ?? [];
      const kinds = ['Changed', 'Added', 'Deleted'].map(
        (kind, code) => [kind, changes.filter(({ Kind }) => Kind === code).map(({ Path }) => Path)] as const,
      );
      return Object.fromEntries(kinds.filter(([, paths]) => paths.length > 0));
    }),
    create: defineFunction({
      doc: 'Creates a container.',
      params: {
        image: repository,
        name: name.optional(),
        start: off('Start it too.'),
        ...creationParams,
        ...settingParams,
      },
      async run(args, context) {
        const { Id, Name } = await containers.createContainer(context, await creationOf(context, args));
        if (args.start) await changeState(context, Id, 'start');
        return { Id, Name: Name.slice(1), Started: args.start || undefined };
      },
    }),
    run_container: defineFunction({
      doc: 'Runs a container once, and returns its exit code and output.',
      params: {
        image: repository,
        name: name.optional(),
        ...creationParams,
        bg: off('Do not wait for its end.'),
        replace: off('Remove a container of that name first.'),
        force: off('Do that even if it is running.'),
        networks: endpointsParam,
        ...settingParams,
      },
      run: async (args, context) =>
        containers.runContainer(context, { ...(await creationOf(context, args)), networks: args.networks }, args),
    }),
    start: byName('Starts a container.', (context, one) => changeState(context, one, 'start')),
    kill: byName('Kills a container.', (context, one) => changeState(context, one, 'kill')),
    pause: byName('Pauses a container.', (context, one) => changeState(context, one, 'pause')),
    unpause: byName('Lets a paused container go on.', (context, one) => changeState(context, one, 'unpause')),
    stop: defineFunction({
      doc: 'Stops a container.',
      params: {
        name,
        timeout: param.int('Seconds before it is killed.').optional(),
        unpause: off('Stop it even if it is paused.'),
      },
      async run(args, context) {
        const isHeld = !args.unpause && (await inspectContainer(context, args.name)).State.Paused;
        if (!isHeld) return changeState(context, args.name, 'stop', args.timeout);
        return {
          result: false,
          state: { old: 'paused', new: 'paused' },
          comment: `Container '${args.name}' is paused`,
        };
      },
    }),
    restart: defineFunction({
      doc: 'Restarts a container.',
      params: { name, timeout: param.int('Seconds before it is killed.').default(10) },
      run: async (args, context) => ({
        ...(await changeState(context, args.name, 'restart', args.timeout)),
        restarted: true,
      }),
    }),
    signal: defineFunction({
      doc: 'Sends a signal to a container.',
      params: { name, signal: param.text('Its name or number.') },
      run: (args, context) => containers.signal(context, args.name, args.signal).then(() => true),
    }),
    wait: defineFunction({
      doc: 'Waits until a container stops.',
      params: {
        name,
        ignore_already_stopped: off('It is no failure if it has stopped already.'),
        fail_on_exit_status: off('It is a failure if its exit code is not 0.'),
      },
      async run(args, context) {
        const old = containers.stateOf(await inspectContainer(context, args.name));
        const exit_status = await containers.waitFor(context, args.name);
        const result =
          (old !== 'stopped' || args.ignore_already_stopped) && !(args.fail_on_exit_status && exit_status !== 0);
        return { result, state: { old, new: 'stopped' }, exit_status };
      },
    }),
    rename: defineFunction({
      doc: 'Renames a container.',
      params: { name, new_name: param.text('The new name.') },
      run: (args, context) => containers.rename(context, args.name, args.new_name).then(() => true),
    }),
    rm: defineFunction({
      doc: 'Removes a container, and returns its id in a list.',
      params: {
        name,
        force: off('Kill it if it is running.'),
        volumes: off('Remove its unnamed volumes.'),
        stop: off('Stop it if it is running.'),
        timeout: param.int('Seconds that it has to stop.').optional(),
      },
      run: async (args, context) =>
        containers.removeContainer(context, await inspectContainer(context, args.name), args),
    }),
    run: runner('its output', ({ both }) => both.trimEnd()),
    run_stdout: runner('its standard output', ({ stdout }) => stdout.trimEnd()),
    run_stderr: runner('its standard error', ({ stderr }) => stderr.trimEnd()),
    retcode: runner('its exit code', ({ retcode }) => retcode),
    run_all: runner('its outputs and exit code', ({ retcode, stdout, stderr }) => ({
      retcode,
      stdout: stdout.trimEnd(),
      stderr: stderr.trimEnd(),
    })),

    images: defineFunction({
      doc: 'Returns the tagged images, by id.',
      params: { verbose, all },
      async run(args, context) {
        const listed = await get<Listed[]>(context, '/images/json', { all: args.all });
        return byId(
          listed.filter((image) => args.all || tagsOf(image).length > 0),
          args.verbose && ((id) => images.inspectImage(context, id)),
        );
      },
    }),
    list_tags: defineFunction({
      doc: 'Returns the tags of all images.',
      params: {},
      run: async (_, context) => (await get<Listed[]>(context, '/images/json')).flatMap(tagsOf).sort(),
    }),
    inspect_image: byName('Describes an image.', images.inspectImage),
    resolve_image_id: byName(
      "Returns an image's id, or False.",
      async (context, one) => (await images.findImage(context, one))?.Id ?? false,
    ),
    resolve_tag: byName("Returns an image's first tag, or else its id, or False.", async (context, one) => {
      const found = await images.findImage(context, one);
      return found?.RepoTags?.[0] ?? found?.Id ?? false;
    }),
    history: defineFunction({
      doc: 'Returns the steps that made an image, the first one first.',
      params: { name, quiet: off('Only their commands.') },
      async run(args, context) {
        const steps = await get<(JsonObject & { CreatedBy: string })[]>(context, path`/images/${args.name}/history`);
        return steps.reverse().map(({ CreatedBy, Created, ...rest }) => {
          const Command = CreatedBy.replace(/^\/bin\/sh -c (#\(nop\) )?/, '') || 'FROM scratch';
          return args.quiet ? Command : { ...rest, Command, Time_Created_Epoch: Created };
        });
      },
    }),
    dangling: defineFunction({
      doc: 'Returns the images that have no tag and that no other is built on.',
      params: { prune: off('Remove them.'), force: off('Also those that a stopped container uses.') },
      async run({ prune, force }, context) {
        const listed = await get<Listed[]>(context, '/images/json', { filters: '{"dangling": ["true"]}' });
        const ids = listed.map(({ Id }) => Id.replace('sha256:', '').slice(0, 12));
        if (!prune) return ids;
        const report: JsonObject = {};
        for (const id of ids) {
          const { Errors, ...Removed } = await images.removeImages(context, [id], force);
          if (Errors) context.job.retcode = 1;
          report[id] = Errors ? { Removed: false, Comment: Errors.join('\n') } : { Removed };
        }
        return report;
      },
    }),
    commit: defineFunction({
      doc: 'Makes an image of a container.',
      params: {
        name,
        repository,
        tag,
        message: param.text('A comment.').optional(),
        author: param.text('Its author.').optional(),
      },
      async run(args, context) {
        const started = performance.now();
        const query = {
          container: args.name,
          repo: args.repository,
          tag: args.tag,
          comment: args.message,
          author: args.author,
        };
        const { Id } = await post(context, '/commit', { query, timeout: 0 });
        return { Time_Elapsed: (performance.now() - started) / 1000, Id };
      },
    }),
    login: defineFunction({
      doc: "Runs `docker login` for registries of the pillar's `docker-registries`. A pull by Brine does not need it.",
      params: { registries: param.rest('Default: all of them.') },
      async run({ registries }, context) {
        const known = await images.pillarCredentials(context);
        const Results = new Dict();
        for (const registry of registries.length > 0 ? registries.map(str) : known.keys()) {
          const host = images.hostOf(registry);
          const { username, password } = known.get(host) ?? {};
          if (!username || !password)
            throw new ExecutionError(`docker-registries has no username and password for ${registry}`);
          await runChecked(context, ['docker', 'login', `--username=${username}`, '--password-stdin', '--', host], {
            stdin: String(password),
          });
          Results.set(registry, true);
        }
        return { Results, retcode: 0 };
      },
    }),
    pull: defineFunction({
      doc: 'Pulls an image.',
      params: {
        image: repository,
        insecure_registry: param.ignored("That is a setting of Docker's daemon."),
        api_response: param.unsupported('Progress is not kept.'),
        client_timeout: clientTimeout,
      },
      run: (args, context) => images.pull(context, args.image, args.client_timeout),
    }),
    build: defineFunction({
      doc: 'Builds an image.',
      params: {
        path: param.text('The directory.'),
        repository: repository.optional(),
        tag,
        cache: param.flag('Use the build cache.').default(true),
        rm: param.flag('Remove the containers of its steps.').default(true),
        api_response: param.unsupported('Progress is not kept.'),
        fileobj: param.unsupported('Give a directory.'),
        dockerfile: param.text('The Dockerfile, within the directory.').optional(),
        buildargs: optionsParam('Arguments of the build.'),
      },
      run: (args, context) =>
        images.build(context, {
          ...args,
          folder: args.path,
          image: args.repository && `${args.repository}:${args.tag}`,
        }),
    }),
    import: defineFunction({
      doc: 'Makes an image of an archive of files.',
      params: { source: param.text('A path or URL.'), repository, tag },
      run: (args, context) => images.importImage(context, args.source, args.repository, args.tag),
    }),
    load: defineFunction({
      doc: 'Loads an archive of `docker save`.',
      params: { path: param.text('A path or URL.'), repository: repository.optional(), tag },
      run: (args, context) => images.load(context, args.path, args.repository, args.tag),
    }),
    tag: defineFunction({
      doc: 'Gives an image another name.',
      params: { name, repository, tag, force: param.ignored('Docker always moves the tag.') },
      run: (args, context) => images.tagImage(context, args.name, args.repository, args.tag),
    }),
    rmi: defineFunction({
      doc: 'Removes images.',
      params: {
        names: param.rest('The images.'),
        force: off('Remove one that a stopped container uses.'),
        prune: param.flag('Remove untagged parents.').default(true),
      },
      async run(args, context) {
        const result = await images.removeImages(context, args.names.map(str), args.force, args.prune);
        if (result.Errors) context.job.retcode = 1;
        return { ...result, retcode: result.Errors ? 1 : 0 };
      },
    }),

    networks: defineFunction({
      doc: 'Returns the networks.',
      params: {
        names: param.commaList('Only these.').optional(),
        ids: param.commaList('Only those with these ids.').optional(),
      },
      async run({ names, ids }, context) {
        const listed = await get<Network[]>(context, '/networks', {
          filters: JSON.stringify({ name: names, id: ids }),
        });
        return Promise.all(listed.map(({ Id }) => inspectNetwork(context, Id)));
      },
    }),
    inspect_network: defineFunction({
      doc: 'Describes a network.',
      params: { network_id },
      run: (args, context) => inspectNetwork(context, args.network_id),
    }),
    connected: byName("Returns the names of a network's running containers.", connectedTo),
    create_network: defineFunction({
      doc: 'Creates a network.',
      params: { name, ...creationParams, ...networkParams },
      run: (args, context) =>
        post(context, '/networks/create', { body: networkBody(args.name, args), timeout: args.client_timeout }),
    }),
    remove_network: defineFunction({
      doc: 'Removes a network.',
      params: { network_id },
      run: (args, context) => remove(context, path`/networks/${args.network_id}`).then(() => true),
    }),
    connect_container_to_network: defineFunction({
      doc: 'Connects a container to a network.',
      params: { container, network_id, settings: param.keywords('`aliases`, `links`, `ipv4_address` and the like.') },
      run: (args, context) =>
        connect(context, args.container, args.network_id, readEndpoint(args.settings)).then(() => true),
    }),
    disconnect_container_from_network: defineFunction({
      doc: 'Disconnects a container from a network.',
      params: { container, network_id },
      run: (args, context) => disconnect(context, args.container, args.network_id).then(() => true),
    }),

    volumes: defineFunction({
      doc: 'Returns the volumes.',
      params: { filters },
      run: (args, context) => get(context, '/volumes', args),
    }),
    inspect_volume: byName('Describes a volume.', inspectVolume),
    create_volume: defineFunction({
      doc: 'Creates a volume.',
      params: volumeParams,
      run: (args, context) => createVolume(context, args),
    }),
    remove_volume: byName('Removes a volume.', removeVolume),
  },
};
