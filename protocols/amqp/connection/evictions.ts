import type { Server, Session } from './session.ts';

async function closeWhere(server: Server, isAffected: (session: Session) => boolean, reason: string): Promise<void> {
  const sessions = [...server.connections].filter(isAffected);
  for (const session of sessions) session.close(reason);
  await Promise.all(sessions.map((session) => session.closed()));
}

export const SHUTDOWN_REASON = "broker forced connection closure with reason 'shutdown'";

/** Closes the connections of a user who is deleted, and of a virtual host that is closed. Returns the way to stop. */
export function evictClients(server: Server): () => void {
  server.virtualHosts.addResident({
    async close(host, isDeleted): Promise<void> {
      const reason = `vhost '${host.name}' is ${isDeleted ? 'deleted' : 'leaving this broker'}`;
      if (host.connectionCount > 0) await closeWhere(server, ({ virtualHost }) => virtualHost === host, reason);
    },
  });
  return server.broker.users.onDeleted((name) => {
    void closeWhere(server, ({ user }) => user.name === name, `user '${name}' is deleted`);
  });
}
