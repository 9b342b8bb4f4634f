/** Why an offline tool or a backup will not go on, with the remedy. */
export class ToolRefusal extends Error {
  override readonly name = 'ToolRefusal';
}
