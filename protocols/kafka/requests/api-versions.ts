import { ErrorCode } from '../error-codes.ts';
import { defineHandler, type RequestHandler } from '../request-handler.ts';
import { API_VERSIONS_KEY } from '../wire/codec.ts';
import { type Api, array, bool, defineApi, int16, int32, int64, rangeOf, string } from '../wire/schema.ts';

export const ApiVersions = defineApi({
  name: 'ApiVersions',
  key: API_VERSIONS_KEY,
  versions: '0-4',
  flexibleVersions: '3+',
  request: {
    clientSoftwareName: string('3+'),
    clientSoftwareVersion: string('3+'),
  },
  response: {
    errorCode: int16('0+'),
    apiKeys: array('0+', { apiKey: int16('0+'), minVersion: int16('0+'), maxVersion: int16('0+') }),
    throttleTimeMs: int32('1+'),
    supportedFeatures: array(
      '3+',
      { name: string('3+'), minVersion: int16('3+'), maxVersion: int16('3+') },
      { tag: 0 },
    ),
    finalizedFeaturesEpoch: int64('3+', { tag: 1, default: -1 }),
    finalizedFeatures: array(
      '3+',
      { name: string('3+'), maxVersionLevel: int16('3+'), minVersionLevel: int16('3+') },
      { tag: 2 },
    ),
    zkMigrationReady: bool('3+', { tag: 3 }),
  },
});

const SOFTWARE_LABEL = /^[a-zA-Z0-9](?:[a-zA-Z0-9.-]*[a-zA-Z0-9])?$/;

function advertise(api: Api): { apiKey: number; minVersion: number; maxVersion: number } {
  const { min, max } = rangeOf(api.versions);
  return { apiKey: api.key, minVersion: min, maxVersion: max };
}

/** Advertises itself and exactly the given handlers. */
export function apiVersionsHandler(others: readonly RequestHandler[]): RequestHandler {
  const apiKeys = [ApiVersions, ...others.map(({ api }) => api)].map(advertise).sort((a, b) => a.apiKey - b.apiKey);
  return defineHandler(ApiVersions, (request, { version, clientId, connection }) => {
    const labels = [request.clientSoftwareName, request.clientSoftwareVersion];
    if (version < 3 || labels.every((label) => SOFTWARE_LABEL.test(label)))
      return { errorCode: ErrorCode.None, apiKeys };
    connection.logger.warn({ clientId }, "refused ApiVersions: the client's software name or version is not valid");
    return { errorCode: ErrorCode.InvalidRequest, apiKeys: [] };
  });
}

/** For a version that is too new. It is served as version 0, which every client reads, and names the range to retry in. */
export const unsupportedApiVersionsHandler = defineHandler(ApiVersions, () => ({
  errorCode: ErrorCode.UnsupportedVersion,
  apiKeys: [advertise(ApiVersions)],
}));
