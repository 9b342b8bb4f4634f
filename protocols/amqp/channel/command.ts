import type { AmqpError, MethodId } from '../wire/errors.ts';
import { METHODS, type Method } from '../wire/methods.ts';
import type { PropertySummary } from '../wire/properties.ts';

export const PUBLISH_ID: MethodId = { classId: METHODS['basic.publish'][0], methodId: METHODS['basic.publish'][1] };

export interface PublishMethod {
  readonly exchange: string;
  readonly routingKey: string;
  /** The exchange and the routing key as they arrived. */
  readonly address: Buffer;
  readonly mandatory: boolean;
  readonly immediate: boolean;
}

/** A `basic.publish` with all of its content. */
export interface Publish {
  readonly name: 'publish';
  readonly method: PublishMethod;
  readonly routingKey: string;
  readonly properties: Buffer;
  readonly summary: PropertySummary;
  readonly body: Buffer | Buffer[];
  readonly bodyBytes: number;
}

/** A publish that was refused on sight. The refusal waits for its turn, as the publish would have. */
export interface RefusedPublish {
  readonly name: 'refused publish';
  readonly error: AmqpError;
}

/** Work of the broker's own, which waits for its turn among the client's commands. */
export interface Task extends MethodId {
  readonly name: 'task';
  run(): void;
}

export type Command = Method | Publish | RefusedPublish | Task;

export function methodIdOf(command: Command): MethodId {
  return command.name === 'publish' || command.name === 'refused publish' ? PUBLISH_ID : command;
}

/** Roughly what the objects around a command's bytes take. */
const COMMAND_OVERHEAD_BYTES = 256;

export function publishBytes({ method, properties, bodyBytes }: Publish): number {
  return method.address.length + properties.length + bodyBytes;
}

/** What a waiting command holds in memory. `frameBytes` is the size of its last frame. */
export function heldBytes(command: Command, frameBytes: number): number {
  return COMMAND_OVERHEAD_BYTES + (command.name === 'publish' ? publishBytes(command) : frameBytes);
}
