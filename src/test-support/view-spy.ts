import type { BrokerView, ProtocolHandler } from '../../protocols/handler.ts';

/** A protocol that serves nobody. Once its broker has started, `view` is what protocols see of that broker. */
export class ViewSpy implements ProtocolHandler {
  readonly name = 'spy';
  view!: BrokerView;

  endpoint(authority: string): string {
    return authority;
  }

  async start(broker: BrokerView): ReturnType<ProtocolHandler['start']> {
    this.view = broker;
    return { accept: ({ socket }) => socket.destroy(), stop: async () => {} };
  }
}
