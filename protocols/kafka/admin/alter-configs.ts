import { defineHandler } from '../request-handler.ts';
import { array, bool, defineApi, int8, int16, int32, type RequestOf, string } from '../wire/schema.ts';
import { alterResources, type ConfigEditor } from './config-resources.ts';

export const AlterConfigs = defineApi({
  name: 'AlterConfigs',
  key: 33,
  versions: '0-2',
  flexibleVersions: '2+',
  request: {
    resources: array('0+', {
      resourceType: int8('0+'),
      resourceName: string('0+'),
      configs: array('0+', { name: string('0+'), value: string('0+', { nullable: '0+' }) }),
    }),
    validateOnly: bool('0+'),
  },
  response: {
    throttleTimeMs: int32('0+', { default: 0 }),
    responses: array('0+', {
      errorCode: int16('0+'),
      errorMessage: string('0+', { nullable: '0+' }),
      resourceType: int8('0+'),
      resourceName: string('0+'),
    }),
  },
});

type Edit = RequestOf<typeof AlterConfigs>['resources'][number]['configs'][number];

/** A config that the request leaves out goes back to its default. */
const REPLACE_ALL: ConfigEditor<Edit> = {
  api: AlterConfigs.name,
  problemWith: ({ name, value }) => (value === null ? `a config cannot be null: ${name}` : undefined),
  apply: (edits) => [...edits],
};

export const alterConfigsHandler = defineHandler(AlterConfigs, async (request, context) => ({
  responses: await alterResources(request, REPLACE_ALL, context),
}));
