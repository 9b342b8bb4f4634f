import type { z } from 'zod';
import type * as backlogs from './schemas/backlogs.ts';
import type * as broker from './schemas/broker.ts';
import type * as common from './schemas/common.ts';
import type * as messages from './schemas/messages.ts';
import type * as topics from './schemas/topics.ts';
import type * as users from './schemas/users.ts';

/** The admin API's JSON. The schemas say what each field means; only their types are imported here. */
type Frozen<Value> = Value extends object ? { readonly [Key in keyof Value]: Frozen<Value[Key]> } : Value;
/** As a client sends it, where a field with a default may be left out. */
type Given<Schema> = Frozen<z.input<Schema>>;
export type Shown<Schema> = Frozen<z.output<Schema>>;

export interface Page<Item> {
  readonly items: readonly Item[];
  readonly total: number;
}
export type PageQuery = Given<typeof common.PageQuery>;

export type Session = Shown<typeof broker.Session>;
export type Overview = Shown<typeof broker.Overview>;
export type Activity = Shown<typeof broker.Activity>;
export type Traffic = Shown<typeof broker.Traffic>;
export type Connection = Shown<typeof broker.Connection>;
export type ConnectionPage = Shown<typeof broker.ConnectionPage>;
export type ConnectionsQuery = Given<typeof broker.ConnectionsQuery>;
export type Cluster = Shown<typeof broker.Cluster>;
export type Scopes = Shown<typeof broker.Scopes>;

export interface TopicId {
  /** By default Kafka's, `public/default`. */
  readonly namespace?: string | undefined;
  readonly name: string;
}
export type Topic = Shown<typeof topics.Topic>;
export type TopicDetail = Shown<typeof topics.TopicDetail>;
export type Partition = Shown<typeof topics.Partition>;
export type TopicsQuery = Given<typeof topics.TopicsQuery>;
export type NewTopic = Given<typeof topics.NewTopic>;
export type TopicChange = Given<typeof topics.TopicChange>;
export type TopicMessageQuery = Given<typeof topics.TopicMessageQuery>;
export type TopicPurge = Given<typeof topics.TopicPurge>;

export type Bytes = Shown<typeof messages.Bytes>;
export type Message = Shown<typeof messages.Message>;
export type MessagePage = Shown<typeof messages.MessagePage>;
export type NewMessage = Given<typeof messages.NewMessage>;
export type Published = Shown<typeof messages.Published>;

/** A `topic` in a namespace, or a `queue` or an `exchange` in a virtual host. */
export interface TargetId {
  readonly kind: string;
  readonly scope: string;
  readonly name: string;
}

export type Backlog = Shown<typeof backlogs.Backlog>;
export type BacklogId = Pick<Backlog, 'kind' | 'scope' | 'name' | 'topic'>;
export type BacklogDetail = Shown<typeof backlogs.BacklogDetail>;
export type BacklogPage = Shown<typeof backlogs.BacklogPage>;
export type BacklogsQuery = Given<typeof backlogs.BacklogsQuery>;
export type BacklogMessageQuery = Given<typeof backlogs.BacklogMessageQuery>;
export type Settings = Readonly<Record<string, unknown>>;
export type Lag = Shown<typeof backlogs.Lag>;
export type Position = Shown<typeof backlogs.Position>;
export type Move = Given<typeof backlogs.Move>;
export type MoveOptions = Given<typeof backlogs.MoveOptions>;
export type Moved = Shown<typeof backlogs.Moved>;
export type Outcome = Shown<typeof backlogs.Outcome>;

export type User = Shown<typeof users.User>;
export type NewUser = Given<typeof users.NewUser>;
export type UserChange = Given<typeof users.UserChange>;
export type Patterns = Given<typeof users.Patterns>;
export type Permission = Shown<typeof users.Permission>;
export type Token = Shown<typeof users.Token>;
export type NewToken = Given<typeof users.NewToken>;
export type IssuedToken = Shown<typeof users.IssuedToken>;
export type Acl = Shown<typeof users.Acl>;
export type NewAcl = Given<typeof users.Acl>;
export type AclsQuery = Given<typeof users.AclsQuery>;
