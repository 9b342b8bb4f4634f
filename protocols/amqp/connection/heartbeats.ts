import type { Clock, Timer } from '../../../storage/clock.ts';

const TICKS_PER_INTERVAL = 2;
/** The specification gives a peer two intervals. Counting ticks, not time, forgives it a stall of our own. */
const MAX_SILENT_TICKS = 2 * TICKS_PER_INTERVAL;

export interface HeartbeatPeer {
  /** Sends a heartbeat, unless something else was sent since the last call. */
  keepAlive(): void;
  /** Whether the client has been heard since the last call, or could not have been. */
  seemsAlive(): boolean;
  onSilence(): void;
}

export function startHeartbeats(clock: Clock, intervalSeconds: number, peer: HeartbeatPeer): Timer {
  const tickMs = (intervalSeconds * 1000) / TICKS_PER_INTERVAL;
  let silentTicks = 0;
  const tick = (): void => {
    silentTicks = peer.seemsAlive() ? 0 : silentTicks + 1;
    if (silentTicks > MAX_SILENT_TICKS) {
      peer.onSilence();
      return;
    }
    peer.keepAlive();
    timer = clock.setTimer(tickMs, tick);
  };
  let timer = clock.setTimer(tickMs, tick);
  return { cancel: () => timer.cancel() };
}
