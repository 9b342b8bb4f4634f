import { ApiVersions } from '../../requests/api-versions.ts';
import { startKafkaBroker } from '../../test-support/kafka-broker.ts';
import { RawClient } from '../../test-support/raw-client.ts';
import { Codec } from '../codec.ts';
import { ProtocolError } from '../protocol-error.ts';
import type { Api } from '../schema.ts';

/** Sends a bare header, and notes the declaration with which the broker sets out to read the body. */
async function declarationFor(endpoint: string, key: number, version: number): Promise<Api> {
  const { readRequest } = Codec.prototype;
  let found: Api | undefined;
  Codec.prototype.readRequest = function () {
    found = this.api;
    throw new ProtocolError('only the declaration was wanted');
  };
  try {
    const client = await RawClient.connect(endpoint);
    client.sendOneWay({ name: 'Bare', key, versions: `${version}`, request: {}, response: {} }, version, {});
    await client.closed;
  } finally {
    Codec.prototype.readRequest = readRequest;
  }
  if (!found) throw new Error(`the API key ${key} is advertised and has no handler`);
  return found;
}

/** The declaration behind each request that a broker advertises, so that a new handler is tested without being listed. */
export async function servedApis(): Promise<Api[]> {
  const broker = await startKafkaBroker();
  try {
    const client = await RawClient.connect(broker.endpoint);
    const { apiKeys } = await client.send(ApiVersions, 0, {}).finally(() => client.close());
    if (apiKeys.length === 0) throw new Error('the broker advertises nothing');
    const apis = [];
    for (const { apiKey, minVersion } of apiKeys) apis.push(await declarationFor(broker.endpoint, apiKey, minVersion));
    return apis;
  } finally {
    await broker.stop();
  }
}
