import type { FieldTable } from '../wire/field-value.ts';

/** The part of a binding that decides what it matches. */
export interface Pattern {
  readonly destinationType: string;
  readonly destination: string;
  readonly routingKey: string;
  readonly arguments: FieldTable;
}

export interface Routable {
  readonly routingKey: string;
  /** As on the wire, and already checked. */
  readonly properties: Buffer;
  /** The further routing keys that the `CC` and `BCC` headers name. */
  readonly copyKeys?: readonly string[];
}

/** One exchange's bindings, indexed as its type needs. */
export interface Router<Binding extends Pattern> {
  add(binding: Binding): void;
  /** Takes the same object that was added. */
  remove(binding: Binding): void;
  /** Each matching binding once. The result is valid until the router is next used. */
  match(message: Routable): Iterable<Binding>;
}

export interface ExchangeType {
  /** Whether the keys in `CC` and `BCC` make no difference to where a message goes. */
  readonly ignoresCopyKeys?: boolean;
  /** Throws if this type cannot accept the exchange's arguments. */
  createRouter<Binding extends Pattern>(table: FieldTable): Router<Binding>;
  /** Throws if this type cannot accept the binding. */
  checkPattern?(pattern: Pattern): void;
}
