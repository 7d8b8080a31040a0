import { type Args, defineState, failed, param, pending, type StateFunction, type StateModule } from '@brine/sdk';
import { compileRegex } from '@brine/value/regex';
import { parseHttpUrl, redactUrl } from '../shared/http/url.ts';
import { type Answer, queryUntil, requestParams, waitParams } from './query.ts';

const expectationParams = {
  match: param.text('Text that the answer must hold.').optional(),
  match_type: param.choice(['string', 'pcre'], 'With `pcre`, `match` is a regular expression.').default('string'),
  status: param.texts('The status that it must have, or a list of them.').optional(),
  status_type: param
    .choice(['string', 'pcre', 'list'], 'With `pcre`, `status` is a regular expression.')
    .default('string'),
};

function judge(answer: Answer, args: Args<typeof expectationParams>): { result: boolean; comment: string } {
  const finds = (wanted: string, subject: string): boolean => compileRegex(wanted).search(subject) !== undefined;
  const findings: [what: string, found: boolean][] = [];
  const { match, status } = args;
  if (match !== undefined) {
    const text = Buffer.from(answer.text ?? '').toString();
    findings.push(
      args.match_type === 'pcre'
        ? [`Match pattern "${match}"`, finds(match, text)]
        : [`Match text "${match}"`, text.includes(match)],
    );
  }
  if (status) {
    const actual = `${answer.status}`;
    findings.push([
      `Status ${status.join(' or ')}`,
      status.some((wanted) => (args.status_type === 'pcre' ? finds(wanted, actual) : wanted === actual)),
    ]);
  }
  const result = findings.every(([, found]) => found);
  const sentences = findings.map(([what, found]) => `${what} was ${found ? '' : 'not '}found.`);
  return {
    result,
    comment: [...sentences, ...(result ? [] : [answer.error ?? `The status was ${answer.status}.`])].join(' '),
  };
}

function queryState(doc: string, seconds: number): StateFunction {
  return defineState({
    doc,
    params: {
      name: param.text('An http:// or https:// URL.'),
      ...expectationParams,
      wait_for: param.number('Seconds to keep trying.').default(seconds),
      ...waitParams,
      ...requestParams,
      test_url: param.ignored('A dry run sends no request.'),
    },
    plan(args, context) {
      parseHttpUrl(context, args.name);
      if (args.match === undefined && !args.status)
        return failed('Either match text (match) or a status code (status) is required.');
      return pending(`A request would be sent to ${redactUrl(args.name)}`, {}, async () =>
        judge(
          await queryUntil(context, args.name, { ...args, text: true }, (answer) => judge(answer, args).result),
          args,
        ),
      );
    },
  });
}

export const httpStates: StateModule = {
  doc: 'Checks of what an HTTP server answers.',
  onDevice: true,
  functions: {
    query: queryState('Sends a request, and fails unless the answer is as expected.', 0),
    wait_for_successful_query: queryState(
      'Sends a request again and again, until the answer is as expected or the time is up.',
      300,
    ),
  },
};
