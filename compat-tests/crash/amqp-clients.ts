import amqp, { type Channel, type ChannelModel } from 'amqplib';

export interface Session {
  connection: ChannelModel;
  /** Rejects once the connection or a watched channel has failed. */
  failed: Promise<never>;
  watch<C extends Channel>(channel: C): C;
  /** amqplib also resolves `close()` when the connection dies first. This fails unless the broker answered. */
  closeChannel(channel: Channel): Promise<void>;
}

export async function withSession<T>(url: string, use: (session: Session) => Promise<T>): Promise<T> {
  const connection = await amqp.connect(url, { noDelay: true });
  let failure: Error | undefined;
  let fail: (error?: Error) => void = () => {};
  const failed = new Promise<never>((_, reject) => {
    fail = (error = new Error('the AMQP connection closed')) => {
      failure ??= error;
      reject(failure);
    };
  });
  connection.on('error', fail).on('close', fail);
  const closeChannel = async (channel: Channel): Promise<void> => {
    await channel.close();
    if (failure) throw failure;
  };
  try {
    return await Promise.race([
      failed,
      use({ connection, failed, closeChannel, watch: (one) => one.on('error', fail) }),
    ]);
  } finally {
    await Promise.race([failed, connection.close()]).catch(() => {});
  }
}
