/** A reason not to start that the user can mend. Its message is one line, with the cause and the remedy. */
export class StartupError extends Error {
  override readonly name = 'StartupError';
}
