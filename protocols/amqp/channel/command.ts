import { ByteArea, ByteSpan } from '../../../storage/byte-span.ts';
import type { AmqpError, MethodId } from '../wire/errors.ts';
import { countValues } from '../wire/field-value.ts';
import type { ArrivedContent } from '../wire/frames.ts';
import { METHODS, type Method } from '../wire/methods.ts';
import type { PropertySummary } from '../wire/properties.ts';
import type { PublishMethod } from '../wire/publish-method.ts';

const NO_PARTS: readonly Buffer[] = [];

export const PUBLISH_ID: MethodId = { classId: METHODS['basic.publish'][0], methodId: METHODS['basic.publish'][1] };

/** A `basic.publish` with all of its content, which still lies where it was read. */
export class Publish implements ArrivedContent {
  readonly name = 'publish';
  readonly method: PublishMethod;
  readonly summary: PropertySummary;
  readonly addressSpan: ByteSpan;
  readonly propertySpan: ByteSpan;
  readonly bodyBytes: number;
  /** Empty until all of it has arrived. */
  body: ByteSpan | readonly Buffer[] = NO_PARTS;

  constructor(
    method: PublishMethod,
    summary: PropertySummary,
    address: ByteSpan,
    properties: ByteSpan,
    bodyBytes: number,
  ) {
    this.method = method;
    this.summary = summary;
    this.addressSpan = address;
    this.propertySpan = properties;
    this.bodyBytes = bodyBytes;
  }

  get routingKey(): string {
    return this.method.routingKey;
  }

  get properties(): Buffer {
    return this.propertySpan.view();
  }

  get bodyParts(): readonly Buffer[] {
    return this.body instanceof ByteSpan ? [this.body.view()] : this.body;
  }

  /** The summary stays as it was. */
  withProperties(properties: Buffer): Publish {
    const changed = new Publish(this.method, this.summary, this.addressSpan, ByteSpan.of(properties), this.bodyBytes);
    changed.body = this.body;
    return changed;
  }

  /** For keeping, since a span would keep the whole of a socket's chunk. */
  copy(): Publish {
    const area = new ByteArea(Buffer.concat([this.addressSpan.view(), this.properties, ...this.bodyParts]));
    const bodyStart = area.length - this.bodyBytes;
    const address = new ByteSpan(area, 0, this.addressSpan.length);
    const properties = new ByteSpan(area, address.length, bodyStart);
    const copy = new Publish(this.method, this.summary, address, properties, this.bodyBytes);
    copy.body = new ByteSpan(area, bodyStart, area.length);
    return copy;
  }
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
/** The same for each value of a table, which may have been one byte on the wire. */
const VALUE_OVERHEAD_BYTES = 128;

export function publishBytes({ addressSpan, propertySpan, bodyBytes }: Publish): number {
  return addressSpan.length + propertySpan.length + bodyBytes;
}

function tableValuesOf(command: Command): number {
  if (!('fields' in command)) return 0;
  let count = 0;
  for (const field of Object.values(command.fields)) if (field instanceof Map) count += countValues(field.values());
  return count;
}

/** What a waiting command holds in memory. `frameBytes` is the size of its last frame. */
export function heldBytes(command: Command, frameBytes: number): number {
  if (command.name === 'publish') return COMMAND_OVERHEAD_BYTES + publishBytes(command);
  return COMMAND_OVERHEAD_BYTES + frameBytes + VALUE_OVERHEAD_BYTES * tableValuesOf(command);
}
