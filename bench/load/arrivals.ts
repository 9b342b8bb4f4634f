export class ArrivalError extends Error {
  override readonly name = 'ArrivalError';
}

/** Checks that items numbered from 0 in each of several streams (partitions or queues) arrive once each, in order. */
export class Arrivals {
  readonly #counts: Float64Array;

  constructor(streamCount: number) {
    this.#counts = new Float64Array(streamCount);
  }

  /** `intact` is whether the bytes were those sent. */
  record(stream: number, sequence: number, intact: boolean): void {
    const due = this.#counts[stream];
    if (sequence !== due) throw new ArrivalError(`Stream ${stream}: item ${sequence} arrived when ${due} was due`);
    if (!intact) throw new ArrivalError(`Stream ${stream}: item ${sequence} is not what was sent`);
    this.#counts[stream] = due + 1;
  }

  verify(sentTo: (stream: number) => number): void {
    for (const [stream, arrived] of this.#counts.entries()) {
      const sent = sentTo(stream);
      if (arrived !== sent) throw new ArrivalError(`Stream ${stream}: ${sent} items were sent and ${arrived} arrived`);
    }
  }
}
