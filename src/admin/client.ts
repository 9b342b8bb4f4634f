import { segmentOf } from './segments.ts';
import { type AdminClientOptions, type RequestParts, send } from './transport.ts';
import type * as Json from './types.ts';

export { type AdminClientOptions, AdminError } from './transport.ts';

const pathOf = (...names: string[]): string => `/${names.map(segmentOf).join('/')}`;
const topicPath = ({ namespace = 'public/default', name }: Json.TopicId): string => pathOf('topics', namespace, name);

/** The admin API, for Node and for browsers. A refusal is an `AdminError`. */
export class AdminClient {
  readonly #options: AdminClientOptions;

  constructor(options: AdminClientOptions) {
    this.#options = options;
  }

  /** A client whose requests end when the signal does. */
  withSignal(signal: AbortSignal): AdminClient {
    return new AdminClient({ ...this.#options, signal });
  }

  logIn(username: string, password: string): Promise<Json.Session> {
    return this.#send('POST', '/session', { body: { username, password } });
  }

  /** Null if the client has no credentials and no session. */
  session(): Promise<{ session: Json.Session | null }> {
    return this.#send('GET', '/session');
  }

  logOut(): Promise<void> {
    return this.#send('DELETE', '/session');
  }

  overview(): Promise<Json.Overview> {
    return this.#send('GET', '/overview');
  }

  activity(): Promise<Json.Activity> {
    return this.#send('GET', '/activity');
  }

  cluster(): Promise<Json.Cluster> {
    return this.#send('GET', '/cluster');
  }

  scopes(): Promise<Json.Scopes> {
    return this.#send('GET', '/scopes');
  }

  connections(query?: Json.ConnectionsQuery): Promise<Json.ConnectionPage> {
    return this.#send('GET', '/connections', { query });
  }

  closeConnection(id: string): Promise<void> {
    return this.#send('DELETE', pathOf('connections', id));
  }

  topics(query?: Json.TopicsQuery): Promise<Json.Page<Json.Topic>> {
    return this.#send('GET', '/topics', { query });
  }

  topic(id: Json.TopicId): Promise<Json.TopicDetail> {
    return this.#send('GET', topicPath(id));
  }

  createTopic(body: Json.NewTopic): Promise<Json.Topic> {
    return this.#send('POST', '/topics', { body });
  }

  updateTopic(id: Json.TopicId, body: Json.TopicChange): Promise<Json.Topic> {
    return this.#send('PATCH', topicPath(id), { body });
  }

  deleteTopic(id: Json.TopicId): Promise<void> {
    return this.#send('DELETE', topicPath(id));
  }

  purgeTopic(id: Json.TopicId, body: Json.TopicPurge = {}): Promise<{ purged: number }> {
    return this.#send('POST', `${topicPath(id)}/purge`, { body });
  }

  topicMessages(id: Json.TopicId, query?: Json.TopicMessageQuery): Promise<Json.MessagePage> {
    return this.#send('GET', `${topicPath(id)}/messages`, { query });
  }

  publish(
    { kind, scope, name }: Json.TargetId,
    messages: readonly Json.NewMessage[],
  ): Promise<{ results: Json.Published[] }> {
    return this.#send('POST', pathOf('publish', kind, scope, name), { body: { messages } });
  }

  backlogs(query?: Json.BacklogsQuery): Promise<Json.BacklogPage> {
    return this.#send('GET', '/backlogs', { query });
  }

  backlog(id: Json.BacklogId): Promise<Json.BacklogDetail> {
    return this.#onBacklog('GET', id, '');
  }

  backlogMessages(id: Json.BacklogId, query?: Json.BacklogMessageQuery): Promise<Json.MessagePage> {
    return this.#onBacklog('GET', id, '/messages', { query });
  }

  createBacklog(id: Json.BacklogId, settings: Json.Settings = {}): Promise<void> {
    return this.#onBacklog('PUT', id, '', { body: { settings } });
  }

  configureBacklog(id: Json.BacklogId, settings: Json.Settings): Promise<void> {
    return this.#onBacklog('PATCH', id, '', { body: { settings } });
  }

  deleteBacklog(id: Json.BacklogId): Promise<void> {
    return this.#onBacklog('DELETE', id, '');
  }

  seek(id: Json.BacklogId, moves: readonly Json.Move[], options?: Json.MoveOptions): Promise<{ moved: Json.Moved[] }> {
    return this.#onBacklog('POST', id, '/seek', { body: { moves, ...options } });
  }

  purge(id: Json.BacklogId, options: Json.MoveOptions = {}): Promise<{ purged: number }> {
    return this.#onBacklog('POST', id, '/purge', { body: options });
  }

  skip(id: Json.BacklogId, ids: readonly string[], options?: Json.MoveOptions): Promise<Json.Outcome> {
    return this.#onBacklog('POST', id, '/skip', { body: { ids, ...options } });
  }

  replay(id: Json.BacklogId, ids: readonly string[], to?: string): Promise<Json.Outcome> {
    return this.#onBacklog('POST', id, '/replay', { body: { ids, to } });
  }

  users(query?: Json.PageQuery): Promise<Json.Page<Json.User>> {
    return this.#send('GET', '/users', { query });
  }

  user(name: string): Promise<Json.User> {
    return this.#send('GET', pathOf('users', name));
  }

  createUser(body: Json.NewUser): Promise<Json.User> {
    return this.#send('POST', '/users', { body });
  }

  updateUser(name: string, body: Json.UserChange): Promise<Json.User> {
    return this.#send('PATCH', pathOf('users', name), { body });
  }

  deleteUser(name: string): Promise<void> {
    return this.#send('DELETE', pathOf('users', name));
  }

  setPermission(user: string, virtualHost: string, body: Json.Patterns): Promise<void> {
    return this.#send('PUT', pathOf('users', user, 'permissions', virtualHost), { body });
  }

  deletePermission(user: string, virtualHost: string): Promise<void> {
    return this.#send('DELETE', pathOf('users', user, 'permissions', virtualHost));
  }

  tokens(user: string, query?: Json.PageQuery): Promise<Json.Page<Json.Token>> {
    return this.#send('GET', pathOf('users', user, 'tokens'), { query });
  }

  issueToken(user: string, body: Json.NewToken = {}): Promise<Json.IssuedToken> {
    return this.#send('POST', pathOf('users', user, 'tokens'), { body });
  }

  revokeToken(user: string, id: string): Promise<void> {
    return this.#send('DELETE', pathOf('users', user, 'tokens', id));
  }

  acls(query?: Json.AclsQuery): Promise<Json.Page<Json.Acl>> {
    return this.#send('GET', '/acls', { query });
  }

  addAcl(body: Json.NewAcl): Promise<Json.Acl> {
    return this.#send('POST', '/acls', { body });
  }

  removeAcl(query: Json.NewAcl): Promise<void> {
    return this.#send('DELETE', '/acls', { query });
  }

  #send<Answer>(method: string, path: string, parts?: RequestParts): Promise<Answer> {
    return send(this.#options, method, path, parts);
  }

  #onBacklog<Answer>(method: string, id: Json.BacklogId, ending: string, parts: RequestParts = {}): Promise<Answer> {
    const query = { ...parts.query, topic: id.topic ?? parts.query?.topic };
    return this.#send(method, pathOf('backlogs', id.kind, id.scope, id.name) + ending, { ...parts, query });
  }
}
