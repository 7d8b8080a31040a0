import { StringDecoder } from 'node:string_decoder';

const MAX_LINE_LENGTH = 16_384;

/** Cuts the output of several minions into whole lines, each behind its minion's id. */
export class FollowedOutput {
  readonly #open = new Map<string, { decoder: StringDecoder; rest: string }>();

  add(id: string, chunk: Uint8Array): string[] {
    const stream = this.#open.get(id) ?? { decoder: new StringDecoder(), rest: '' };
    this.#open.set(id, stream);
    const lines = (stream.rest + stream.decoder.write(Buffer.from(chunk))).split(/\r?\n|\r(?!$)/);
    stream.rest = (lines.at(-1)?.length ?? 0) < MAX_LINE_LENGTH ? (lines.pop() ?? '') : '';
    return lines.map((line) => `${id}| ${line}`);
  }

  end(id: string): string[] {
    const rest = this.#open.get(id)?.rest;
    this.#open.delete(id);
    return rest ? [`${id}| ${rest}`] : [];
  }
}
