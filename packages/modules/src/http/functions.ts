import { defineFunction, type ExecutionModule, param } from '@brine/sdk';
import { type Answer, query, queryUntil, requestParams, waitParams } from './query.ts';

const url = param.text('An http:// or https:// URL.');
const status = param.flag('Also give the status.').default(false);

/** An error status is always given; any other only when asked for. */
function shown(answer: Answer, wantsStatus: boolean): Answer {
  return wantsStatus || (answer.error && answer.status) ? answer : { ...answer, status: undefined };
}

export const httpFunctions: ExecutionModule = {
  doc: 'Sends HTTP requests from the minion.',
  onDevice: true,
  functions: {
    query: defineFunction({
      doc: 'Sends a request, and gives the `body` of the answer, or an `error`.',
      params: {
        url,
        ...requestParams,
        status,
        test: param.flag('Send nothing, or send it to `test_url`.').default(false),
        test_url: url.optional().unlessEmpty(),
      },
      lenient: true,
      async run(args, context) {
        if (!args.test) return shown(await query(context, args.url, args), args.status);
        return args.test_url ? { ...shown(await query(context, args.test_url, args), args.status), test: true } : {};
      },
    }),
    wait_for_successful_query: defineFunction({
      doc: 'As `http.query`, again and again until there is no error or the time is up.',
      params: {
        url,
        wait_for: param.number('Seconds to keep trying.').default(300),
        ...waitParams,
        ...requestParams,
        status,
      },
      lenient: true,
      run: async (args, context) =>
        shown(await queryUntil(context, args.url, args, ({ error }) => !error), args.status),
    }),
  },
};
