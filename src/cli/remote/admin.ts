import { AdminClient, AdminError } from '../../admin/client.ts';
import { CommandFailure, ExitCode } from '../command-line.ts';
import { type Remote, type RemoteFlags, resolveRemote } from './remote.ts';

const EXIT_CODES: Readonly<Record<number, number>> = {
  400: ExitCode.usage,
  401: ExitCode.refused,
  403: ExitCode.refused,
  404: ExitCode.notFound,
  409: ExitCode.conflict,
  503: ExitCode.unreachable,
};

function failureOf(error: AdminError, { login }: Remote): CommandFailure {
  if (error.cause instanceof CommandFailure) return error.cause;
  const advice =
    error.status === 401 && !login && !process.env.HEADRACE_TOKEN ? '; add --user NAME, and set HEADRACE_PASSWORD' : '';
  return new CommandFailure(error.reason + advice, EXIT_CODES[error.status]);
}

/** Runs a command's work against the admin API, whose refusals become one line and an exit code. */
export async function withAdmin<Result>(
  flags: RemoteFlags,
  work: (client: AdminClient, remote: Remote) => Promise<Result>,
): Promise<Result> {
  const remote = await resolveRemote(flags);
  try {
    return await work(new AdminClient({ url: remote.url, fetch: remote.fetch }), remote);
  } catch (error) {
    throw error instanceof AdminError ? failureOf(error, remote) : error;
  }
}
