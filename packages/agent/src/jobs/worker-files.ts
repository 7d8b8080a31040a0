import { type Answer, type FileSource, keyOf } from '@brine/files';
import type { MainThread } from '@brine/runtime/workers';
import type { JobServices } from './task.ts';

/** A job's tree in its worker. What the main thread knows comes over in bulk, and `report` says what was used. */
export function workerFiles(main: MainThread<JobServices>): { files: FileSource; report(): void } {
  const remote = main.object('files');
  const known = new Map<string, Answer>();
  const used = new Set<string>();
  const recall = (environment: string, path: string): Answer | undefined => {
    const key = keyOf({ kind: 'file', environment, path });
    if (known.has(key)) used.add(key);
    return known.get(key);
  };
  const andLearn = async <T>(asking: Promise<T>): Promise<T> => {
    const result = await asking;
    for (const answer of await main.ask('newAnswers')) known.set(keyOf(answer), answer);
    return result;
  };
  return {
    report: () => main.tell('usedFiles', [...used]),
    files: {
      ...remote,
      async stat(environment, path) {
        const answer = recall(environment, path);
        return answer ? answer.info : andLearn(remote.stat(environment, path));
      },
      async read(environment, path) {
        const answer = recall(environment, path);
        return answer && (answer.content || !answer.info) ? answer.content : andLearn(remote.read(environment, path));
      },
    },
  };
}
