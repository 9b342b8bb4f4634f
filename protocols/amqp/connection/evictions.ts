import type { Server, Session } from './session.ts';

async function closeWhere(server: Server, isAffected: (session: Session) => boolean, reason: string): Promise<void> {
  const sessions = [...server.connections].filter(isAffected);
  for (const session of sessions) session.close(reason);
  await Promise.all(sessions.map((session) => session.closed()));
}

/** Closes the connections of a user or a virtual host when it is deleted. Returns the way to stop. */
export async function evictOnDeletion(server: Server): Promise<() => void> {
  const { virtualHosts, broker } = server;
  const forgetPermissions = (): Promise<void> => broker.users.forgetVirtualHosts((name) => !virtualHosts.get(name));
  // A crash may have come between the deletion of a virtual host and that of its permissions.
  await forgetPermissions();
  virtualHosts.onDeleted(async (deleted) => {
    await closeWhere(server, ({ virtualHost }) => virtualHost === deleted, `vhost '${deleted.name}' is deleted`);
    await forgetPermissions();
  });
  return broker.users.onDeleted((name) => {
    void closeWhere(server, ({ user }) => user.name === name, `user '${name}' is deleted`);
  });
}
