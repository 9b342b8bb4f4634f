import type { Channel } from '../channel/channel.ts';
import type { Fields, MethodName } from '../wire/methods.ts';

/** The channel's next command waits for a returned promise. An `AmqpError` closes the channel or the connection. */
export type Handler<Name extends MethodName> = (channel: Channel, fields: Fields<Name>) => void | Promise<void>;

export type Handlers = { readonly [Name in MethodName]?: Handler<Name> };
